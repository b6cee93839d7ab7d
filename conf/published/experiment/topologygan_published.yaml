# @package _global_
defaults:
  - topologygan
  - override /generator: u_se_resnet_published
  - override /critic: topologygan
