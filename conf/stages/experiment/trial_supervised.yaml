# @package _global_
# The trial's generator, with noise, on MSE alone.
defaults: [trial_start, _self_]

generator: {noise: 12, noise_grid: [1, 1, 6], styles: 8}
optimizer:
  generator: {lr: 3.0e-3}
monitor: val/wasted_draws
