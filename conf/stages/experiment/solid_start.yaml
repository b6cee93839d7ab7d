# @package _global_
# The first part of the shipped 3D model's training, on physics alone. See docs/solid_model.md.
defaults:
  - override /data: solid_start
  - override /critic: none
  - override /loss: [simp_step, compliance]

generator: {width: 48, max_width: 64, blocks: 2, norm: channel, volume_layer: true}
loss:
  simp_step: {radius: 1.3, void: 1.0e-4}
  compliance: {weight: 0.4, void: 1.0e-4}
batch_size: 12
loader: {fresh_from: 0}
average_generator: 0.99 # EMA decay
optimizer:
  generator: {lr: 3.0e-3, weight_decay: 0.05, schedule: constant, clip_norm: 0.25}
trainer: {max_steps: 800, val_check_interval: 250}
checkpoint_minutes: 3
monitor: val/median_compliance_error
evaluate: false
callbacks: {early_stopping: null, previews: null}
