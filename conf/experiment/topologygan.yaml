# @package _global_
# TopologyGAN, with networks that a laptop can train. See docs/recipes.md.
defaults:
  - override /data: quickto
  - override /encoding: classic
  - override /generator: u_se_resnet
  - override /critic: conv
  - override /adversarial: bce
  - override /loss: [adversarial, mse, volume]
  - override /optimizer: adam

batch_size: 64
n_critic: 1
pose: none # no augmentation
monitor: val/median_compliance_error # here a few broken designs make the mean too noisy to choose by
critic: {norm: batch}
adversarial: {gradient_penalty: 0.0}
loss:
  adversarial: {weight: 1.0}
  mse: {weight: 10000.0}
  volume: {weight: 1.0, against: reference}
trainer: {max_steps: 2000}
