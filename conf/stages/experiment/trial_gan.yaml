# @package _global_
# MSE and a critic that is twice as wide as the default one. Choose the GAN objective with `adversarial=`.
defaults:
  - trial_supervised
  - override /critic: conv
  - override /loss: [adversarial, mse]
  - _self_

critic: {width: 32}
n_critic: 1 # enough, for the generator is pretrained
