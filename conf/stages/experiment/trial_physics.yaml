# @package _global_
# The varied model's terms, which need no reference design.
defaults:
  - trial_supervised
  - override /loss: [parted_step, compliance, idle_material]
  - _self_

batch_size: 4
draws: 4
loss:
  compliance: {weight: 0.2, void: 1.0e-4, sharp: true, ceiling: 8.0}
  idle_material: {weight: 0.5}
optimizer:
  generator: {clip_norm: 0.5}
