# @package _global_
# MSE plus the mean norm of the output's gradient with respect to the input.
defaults:
  - /tabular: default
  - _self_

task: regression
target: null # the column to predict; without a table, the data are synthetic
network: {name: mlp, hidden: [10], activation: relu}
penalty: 1.0 # the weight of the gradient's norm
held_out: 0.2 # the share of rows that judge the model
batch_size: 8
optimizer: {name: adam, lr: 1.0e-2, weight_decay: 0.0, schedule: linear, warmup: 0}
monitor: val/rmse # without the penalty, so that runs with different penalties compare
trainer: {max_steps: 1000, val_check_interval: 100, precision: 32-true}
