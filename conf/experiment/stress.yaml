# @package _global_
# The GAN, with the peak stress as a loss term. See docs/objectives.md.
defaults:
  - override /data: stress
  - override /loss: [adversarial, mse, objective]

generator: {volume_layer: true}
n_critic: 1
loader: {fresh_from: 300}
trainer: {max_steps: 1200, val_check_interval: 200}
monitor: val/median_objective_error
