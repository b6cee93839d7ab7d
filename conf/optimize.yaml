defaults:
  - common
  - _self_
  - optional local: default

problem: ??? # a problem file, or the name of a classic, such as mbb, bolted_bracket, solid_table or inverter
out: null # a folder; by default a new one under runs/
crisp: false # spend the last steps on making the design black and white
member_size: null # the least width of a member, in the problem's unit of length; it ends black and white too
filter: density # or sensitivity
radius: 2.0
steps: 100
coarse_steps: 0 # steps at half the resolution, before the others
levels: 1 # auto, or a number of grids, to work from coarse to fine; then about 10 steps are enough
move: 0.2
tolerance: 0.01 # stop once no element changes by this much
start: null # a .npy file or a design's folder to start from
device: cpu # or cuda, cuda:1, mps, auto
batched: false # solve in batches on a CPU too, as on a GPU
