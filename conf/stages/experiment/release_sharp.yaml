# @package _global_
# `release_fine`'s weights, judged in black and white while the rate falls to 0.
defaults: [release_wide, _self_]

seed: 4
batch_size: 16
loss:
  simp_step: {weight: 4.0, steps: 3, radius: 1.5, move: 0.3, greying: 0.2}
  compliance: {weight: 0.35, void: 1.0e-5, penalty: 3.0, sharp: true}
optimizer:
  generator: {lr: 1.2e-3, schedule: linear}
trainer: {max_steps: 8600, val_check_interval: 8600}
