# @package _global_
# The classic recipe. It learns to copy its input, and so imputes badly.
defaults:
  - imputer
  - _self_

network: {hidden: [150], activation: leaky_relu, activate_output: true, gated: false, members: 1}
denoising: {hide: 0.0, noise: 0.1, feed_mask: false, feed_log: false, huber: null, logarithm: true}
held_out: 0.1
max_categories: 0
batch_size: 10
epochs: 10
optimizer: {name: radam, lr: 1.0e-3, weight_decay: 0.0, schedule: constant, warmup: 0}
trainer: {max_steps: null, val_check_interval: null} # null: all the epochs, and one
