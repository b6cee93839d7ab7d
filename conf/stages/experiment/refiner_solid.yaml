# @package _global_
# The shipped refiner for 3D elasticity. See docs/refiner.md.
defaults: [refiner, _self_]

data: {suite: demanding_solid, train: 8, validation: 16, test: 16, simp: {steps: 24, radius: 1.5}}
batch_size: 3
trainer: {max_steps: 1200, val_check_interval: 300}
