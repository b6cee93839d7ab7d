# @package _global_
defaults:
  - quickto
  - override /generator: convnext_published
  - override /critic: topologygan
  - _self_

critic: {norm: channel}
