# @package _global_
# The shipped refiner for heat in 3D. See docs/refiner.md.
defaults: [refiner_solid, _self_]

data: {suite: demanding_solid_heat}
loss:
  compliance: {void: null}
trainer: {max_steps: 600, val_check_interval: 200}
