# @package _global_
# The shipped 3D model: `solid_start`'s weights, taught by SIMP from a greyed start while the rate falls to 0.
defaults:
  - solid_start
  - override /data: solid_release
  - _self_

seed: 3
batch_size: 10
loss:
  simp_step: {weight: 2.0, greying: 0.4, steps: 2, move: 0.5}
  compliance: {weight: 0.25}
optimizer:
  generator: {lr: 2.5e-3, schedule: cooldown}
trainer: {max_steps: 2900, val_check_interval: 400}
