# What every verb shares.
defaults:
  - _self_
  - override hydra/job_logging: none

plugins: [] # modules to import first, for the parts that they register
dry_run: false # only check the jobs and list them, with the script that SLURM would get
preflight: true # check every job before data is made or a sweep starts

hydra:
  run:
    dir: runs/${hydra.job.config_name}/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: runs/sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: ${hydra.job.num}
  job:
    chdir: false # relative paths always start where the command was typed
  callbacks:
    own_folder: {_target_: topogan.cli.sweeping.OwnFolder}
    cores_for_tasks: {_target_: topogan.cli.sweeping.CoresForTasks}
    preflight: {_target_: topogan.cli.preflight.Preflight}
    stored_search: {_target_: topogan.cli.stored_search.StoredSearch}
  output_subdir: null # a run writes config.yaml and run.json, once it knows that none is lost
