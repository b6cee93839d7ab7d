defaults:
  - common
  - _self_
  - data: square32
  - optional local: default

out: null # by default, where `topogan train` looks for this recipe
workers: null # every core
device: cpu # or cuda, cuda:1, mps, auto
batched: false # solve in batches on a CPU too, as on a GPU
shards: 1 # with -m and shard=range(0,n), n jobs share the work
shard: 0
