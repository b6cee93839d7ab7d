# @package _global_
defaults:
  - quickto_clip
  - override /generator: convnext_published
  - override /critic: topologygan
  - _self_

critic: {norm: channel}
