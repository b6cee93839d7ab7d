# @package _global_
# `release_wide`'s weights, trained on with the compliance of what is delivered on a finer grid.
defaults: [release_wide, _self_]

seed: 3
loss:
  compliance: {weight: 0.3, penalty: 3.0, double: true}
optimizer:
  generator: {lr: 1.2e-3}
trainer: {max_steps: 1119}
