# @package _global_
# The trial's network as a flow, which makes its own noise.
defaults:
  - trial_start
  - override /model: flow
  - _self_

optimizer:
  generator: {lr: 3.0e-3}
monitor: val/wasted_draws
