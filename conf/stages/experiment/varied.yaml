# @package _global_
# The shipped varied model: `varied_start`'s weights, trained with SIMP to diversify its draws. See docs/variety.md.
defaults:
  - override /data: roomy
  - override /generator: unet_varied
  - override /critic: none
  - override /loss: [parted_step, compliance, idle_material]

seed: 7
start_from: {generator: varied}
batch_size: 4
draws: 4
loader: {fresh_from: 0}
loss:
  compliance: {weight: 0.2, void: 1.0e-4, sharp: true, ceiling: 8.0}
  idle_material: {weight: 0.5}
optimizer:
  generator: {lr: 8.0e-4, schedule: linear, clip_norm: 0.5}
trainer: {max_steps: 7000, val_check_interval: 7000}
monitor: val/wasted_draws
evaluate: false
callbacks: {early_stopping: null}
