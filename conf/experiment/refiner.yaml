# @package _global_
# A learned optimiser, trained through its solves and without reference designs. See docs/refiner.md.
defaults:
  - override /data: demanding
  - override /encoding: plain
  - override /generator: refiner
  - override /critic: none
  - override /loss: [compliance, hinges, grey]

loss:
  compliance: {weight: 1.0, void: 1.0e-7, penalty: 4.0}
batch_size: 4
loader: {fresh_from: 0}
average_generator: 0.99 # EMA decay
optimizer:
  generator: {lr: 4.0e-3, weight_decay: 0.01, clip_norm: 0.25}
trainer: {max_steps: 4000, val_check_interval: 500, precision: 32-true}
monitor: val/median_compliance_error
callbacks: {early_stopping: null}
