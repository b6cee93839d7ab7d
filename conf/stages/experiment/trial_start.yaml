# @package _global_
# The weights that every entrant of the trial starts from: no noise, and MSE alone. See docs/trial.md.
defaults:
  - override /data: optima32
  - override /critic: none
  - override /loss: [mse]

generator: {volume_layer: true}
trainer: {max_steps: null, max_time: {seconds: 60}, val_check_interval: 1000000} # validated at the end
callbacks: {previews: null, early_stopping: null, diagnostics: null} # no entrant pays for these
checkpoint_minutes: 60
evaluate: false
