defaults:
  - common
  - _self_
  - trainer: default
  - callbacks: table
  - logger: csv
  - experiment: imputer
  - optional local: default
  - debug: null
  - override tabular: null # it makes `train` fit for tables, as this verb is already

table: null # a CSV or TSV file
out: null # the filled table; by default in the run's folder
model: ${oc.select:model_path,null} # a model file, its address or a run's folder, to fill the table without training
columns: null # the columns to use; by default all that hold numbers or a few categories, except ids. Categories are filled only if named here
ignore: [] # columns to leave alone
missing: [] # cells that mean a gap, beside the usual; for example [-999]
limits: true # read a cell such as <0.2 as a value beyond that limit, and train on it too
max_categories: 10 # a text column with at most this many labels is an input; 0 leaves all text alone
decimal: null # point or comma; by default found from the numbers
header: null # the header's line, or 0 if there is none; by default found
seed: 0
monitor_mode: min # or max, if more of `monitor` is better
resume: null # a run's folder, to carry on from its checkpoint with its configuration
checkpoint_minutes: 10 # the longest time between checkpoints; each validation makes one too
tiny: false # without a table, train on synthetic rows, as debug=fast does

hydra:
  callbacks:
    report: {_target_: topogan.cli.sweeping.SweepReport}
    direction: {_target_: topogan.cli.sweeping.SearchDirection}
    model_paths: {_target_: topogan.cli.sweeping.ModelPaths}
