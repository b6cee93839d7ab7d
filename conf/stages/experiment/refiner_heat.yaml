# @package _global_
# The shipped refiner for heat in 2D. See docs/refiner.md.
defaults: [refiner, _self_]

data: {suite: demanding_heat}
loss:
  compliance: {void: null}
trainer: {max_steps: 1000, val_check_interval: 250}
