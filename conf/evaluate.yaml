defaults:
  - common
  - _self_
  - data: file # with no data.path: the run's own data, or for the shipped model data=standard
  - optional local: default

model: ${oc.select:model_path,null} # a model file, a checkpoint, a run's or a sweep's folder, an https:// or hf:// address, or refiner, shipped, solid or varied; by default shipped
designs: null # instead of a model: a folder with another program's design for each problem
split: test
measure: null # what a sweep's table shows: validation (of the raw generator; the default) or test (of cleaned-up designs)
out: null # a folder, by default a new one under runs/; for a sweep also a .csv, .md or .tex file, or its curves as .png, .pdf or .svg
polish: [5] # also judge the model with each of these numbers of SIMP steps
best_of: [] # and as the best of each of these numbers of draws
baselines: true
variety: true # judge 8 draws for each problem, if the model varies; a number: for that many problems
training_data: null # where to seek the nearest training design; by default the same file
explain: false # add the cost of shuffling each input channel, and input × gradient maps
device: cpu # or cuda, cuda:1, mps, auto
batched: false # solve in batches on a CPU too, as on a GPU

hydra:
  callbacks:
    model_paths: {_target_: topogan.cli.sweeping.ModelPaths}
