# @package _global_
# The varied model's terms, and `trial_gan`'s critic.
defaults:
  - trial_physics
  - override /critic: conv
  - override /loss: [adversarial, parted_step, compliance, idle_material]
  - _self_

critic: {width: 32}
n_critic: 1 # enough, for the generator is pretrained
