# @package _global_
# Searches only the adversarial loss's weight, from negligible to dominant.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    n_trials: 6
    n_jobs: 1
    sampler: {seed: 7, n_startup_trials: 4} # whose first draws are spread over the range
    params:
      loss.adversarial.weight: tag(log, interval(1e-3, 1))
