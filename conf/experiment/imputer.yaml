# @package _global_
# The default of `topogan impute`: told where the gaps are, it learns to restore hidden cells.
defaults:
  - /tabular: default
  - _self_

task: imputation
out: null # the filled table; by default in the run's folder
network:
  name: mlp
  hidden: [64, 64]
  activation: silu
  gated: true # each hidden layer is a residual block with a gated linear unit
  members: 4 # of an ensemble, whose mean is the estimate
denoising:
  hide: 0.15 # the share of observed cells to hide and restore; 0 restores all of them
  noise: 0.0 # the standard deviation of Gaussian noise on the inputs
  feed_mask: true
  feed_log: true # also give the network each value's logarithm, counted from its column's least
  huber: 3.0 # errors beyond this many standard deviations count linearly; null is plain MSE
  logarithm: false # of the data, with zeros as gaps; otherwise columns are standardised
held_out: auto # the share of observed cells that judge the model; auto is 0.1, up to 100 a column
batch_size: 256
optimizer:
  name: adamw
  lr: 5.0e-3
  weight_decay: auto # stronger for fewer rows
  schedule: linear
  warmup: 20
monitor: val/rmse
trainer: {max_steps: 3000, val_check_interval: 500, precision: 32-true}
