# A search that W&B's server steers:  wandb sweep sweeps/wandb.yaml  and then  wandb agent <its id>
# The agent runs `topogan train` with one override for each parameter.
project: topogan
program: topogan
method: bayes
run_cap: 20
metric:
  name: val/compliance_error
  goal: minimize
parameters:
  optimizer.generator.lr: {distribution: log_uniform_values, min: 3.0e-4, max: 2.0e-2}
  optimizer.critic.lr: {distribution: log_uniform_values, min: 1.0e-4, max: 5.0e-3}
  n_critic: {values: [1, 2, 3, 4, 5]}
  loss.adversarial.weight: {distribution: log_uniform_values, min: 1.0e-4, max: 1.0e-1}
  loss.volume.weight: {distribution: log_uniform_values, min: 1.0e-2, max: 1.0}
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - train
  - ${args_no_hyphens} # fixed overrides, such as data=square64, go above this line
