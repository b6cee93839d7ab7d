# @package _global_
# The shipped model: `release_sharp`'s weights, trained on with twice the share of benchmark problems.
defaults: [release_sharp, _self_]

seed: 5
data: {suite: balanced}
optimizer:
  generator: {lr: 8.0e-4}
trainer: {max_steps: 3800, val_check_interval: 3800}
