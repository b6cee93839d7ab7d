# A learned optimiser, with the solver in its loop. See docs/refiner.md.
name: refiner
width: 16
solves: 2 # on the problem's own grid, unless the predictor is given another number
coarse_solves: 3 # on each coarser grid
layout_steps: 20 # of SIMP on the coarsest grid, and as many again if the layout is still grey
