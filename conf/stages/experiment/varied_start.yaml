# @package _global_
# The shipped model, given latent noise and trained to diversify its draws. `varied` goes on from here.
defaults:
  - override /data: roomy
  - override /generator: unet_varied
  - override /critic: none
  - override /loss: [simp_step, compliance, parting, lag, idle_material]

seed: 6
data: {suite: standard, train: 32, validation: 32}
start_from: {generator: shipped}
batch_size: 4
draws: 4
loader: {fresh_from: 0}
loss:
  simp_step: {weight: 0.7, radius: 1.5, move: 0.3, greying: 0.2, void: null}
  compliance: {weight: 0.3, void: 1.0e-4, sharp: true, ceiling: 8.0}
optimizer:
  generator: {lr: 2.0e-3, schedule: linear, clip_norm: 0.25}
trainer: {max_steps: 600, val_check_interval: 600}
monitor: val/wasted_draws
evaluate: false
callbacks: {early_stopping: null}
