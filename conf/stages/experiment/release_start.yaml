# @package _global_
# The first part of the shipped model's training. `release` goes on from here. See docs/model.md.
defaults:
  - override /data: release
  - override /critic: none
  - override /loss: [mse, simp_step, compliance]

generator: {width: 64, max_width: 128, blocks: 2, norm: channel, volume_layer: true}
loss:
  simp_step: {radius: 1.5, void: null}
batch_size: 32
loader: {fresh_from: 256} # after two passes through the reference designs, MSE no longer applies
average_generator: 0.99 # EMA decay
optimizer:
  generator: {lr: 3.0e-3, weight_decay: 0.05, schedule: constant}
trainer: {max_steps: 7500, val_check_interval: 500}
monitor: val/median_compliance_error
evaluate: false
callbacks: {early_stopping: null}
