# @package _global_
# Optimises `monitor`, in the direction of `monitor_mode`.
# On the command line, key=value fixes one of these and key='interval(a,b)' adds one.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    n_trials: 20
    n_jobs: 2 # trials drawn at a time; a parallel launcher runs them side by side
    sampler: {seed: 0}
    params:
      optimizer.generator.lr: tag(log, interval(3e-4, 2e-2))
      optimizer.critic.lr: tag(log, interval(1e-4, 5e-3))
      n_critic: range(1, 5)
      loss.adversarial.weight: tag(log, interval(1e-4, 1e-1))
      loss.volume.weight: tag(log, interval(1e-2, 1))
