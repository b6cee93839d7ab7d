# @package _global_
# The classic conditional GAN: BCE, a gradient penalty, MSE and the volume fraction's MAE.
defaults:
  - override /adversarial: bce
  - override /loss: [adversarial, mse, volume]

n_critic: 5
critic: {norm: layer}
adversarial: {gradient_penalty: 10.0}
loss:
  adversarial: {weight: 0.01} # BCE
  mse: {weight: 1.0}
  volume: {weight: 0.1} # the volume fraction's MAE
monitor: val/median_compliance_error # one broken design makes the mean of 64
trainer: {max_steps: 800, val_check_interval: 50}
