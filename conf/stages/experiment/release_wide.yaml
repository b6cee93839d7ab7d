# @package _global_
# `release`'s weights, refined to a grid twice as fine and trained on problems of every kind.
defaults:
  - release_start
  - override /data: wide
  - _self_

seed: 2
generator: {patch: 4}
loss:
  simp_step: {radius: 1.3}
  compliance: {weight: 0.4, void: 1.0e-6, penalty: 4.0}
loader: {fresh_from: 0}
optimizer:
  generator: {lr: 1.5e-3, schedule: constant, clip_norm: 0.25}
trainer: {max_steps: 2500, val_check_interval: 250}
checkpoint_minutes: 3
