# @package _global_
# QuickTO's WGAN-GP, with networks that a laptop can train. See docs/recipes.md.
defaults:
  - override /data: quickto
  - override /encoding: classic
  - override /generator: convnext
  - override /critic: conv
  - override /adversarial: wasserstein
  - override /loss: [adversarial, mse, volume]
  - override /optimizer: adamw

batch_size: 64
n_critic: 5
pose: none # no augmentation
monitor: val/median_compliance_error # here a few broken designs make the mean too noisy to choose by
adversarial: {gradient_penalty: 10.0}
loss: # our choice: at 100, MSE pulls on a design about as hard as a critic of slope 1
  adversarial: {weight: 1.0}
  mse: {weight: 100.0}
  volume: {weight: 1.0}
trainer: {max_steps: 2000}
