# @package _global_
# The GAN, with a compliant mechanism's motion as a loss term. See docs/objectives.md.
defaults:
  - override /data: mechanism
  - override /loss: [adversarial, mse, objective]

loss:
  objective: {weight: 0.3, void: 1.0e-3, equalize: true}
generator: {volume_layer: true}
n_critic: 1
loader: {fresh_from: 150}
trainer: {max_steps: 800, val_check_interval: 200}
monitor: val/median_objective_error
