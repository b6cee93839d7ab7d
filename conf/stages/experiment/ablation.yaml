# @package _global_
# The release recipe in miniature: a change to it can be tried in a minute. See docs/model.md.
defaults:
  - release_start
  - override /data: ablation

generator: {blocks: 1}
loss:
  simp_step: {radius: 2.0}
batch_size: 16
optimizer:
  generator: {schedule: cooldown}
trainer: {max_steps: 700, val_check_interval: 700}
