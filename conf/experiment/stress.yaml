# @package _global_
# The GAN, with the peak stress as a loss term. See docs/objectives.md.
defaults:
  - override /data: stress
  - override /loss: [adversarial, mse, objective, compliance]

loss:
  objective: {weight: 0.3, void: 1.0e-2, equalize: true}
  compliance: {weight: 0.03} # a peak's gradient is local, and does not show a missing member
generator: {volume_layer: true}
n_critic: 1
optimizer:
  generator: {lr: 2.0e-3}
loader: {fresh_from: 150}
trainer: {max_steps: 800, val_check_interval: 200}
monitor: val/median_objective_error
