# @package _global_
# The second part of the shipped model's training: `release_start`'s weights, trained on while the rate falls to 0.
defaults: [release_start, _self_]

seed: 1 # other problems
loss:
  compliance: {weight: 0.6, double: true}
loader: {fresh_from: 0}
optimizer:
  generator: {lr: 2.0e-3, schedule: linear, clip_norm: 0.25}
trainer: {max_steps: 12000}
