defaults:
  - common
  - _self_
  - optional local: default

problem: null # a problem file, or mbb, cantilever, bridge, l_bracket, heat_sink, bolted_bracket, solid_cantilever, solid_table
model: ${oc.select:model_path,null} # a model file, a checkpoint, a run's folder, an https:// or hf:// address, or refiner, shipped, solid or varied; by default shipped or solid, and for heat the refiner
table: null # instead of a problem: a CSV or TSV file, for a model that is a regressor or an imputer
out: null # a folder, or for a table a file; by default a new one under runs/
solves: null # the refiner's solves on the problem's own grid; more is stiffer
polish: 0 # crisp SIMP steps after the network
check: null # true solves the design, and warns if coarse SIMP does far better; null does so for plain compliance
best_of: 1 # designs to draw, of which the stiffest is kept
samples: 1 # designs to draw and keep, stiffest first; above 1 the default model is varied
seed: 0
device: cpu # or cuda, cuda:1, mps, auto
batched: false # solve in batches on a CPU too, as on a GPU
missing: [] # for a table, as in topogan impute
decimal: null # likewise
header: null # likewise

hydra:
  callbacks:
    model_paths: {_target_: topogan.cli.sweeping.ModelPaths}
