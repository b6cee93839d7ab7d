# @package _global_
# The shipped model: `release_sharp`'s weights, trained on with twice the share of benchmark problems.
defaults: [release_sharp, _self_]

seed: 5
data: {suite: balanced}
trainer: {max_steps: 20000, val_check_interval: 20000}
