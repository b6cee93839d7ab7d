defaults:
  - common
  - _self_
  - optional local: default

design: null # a folder that predict or optimize wrote, or a .npy, CSV or PNG file
model: ${oc.select:model_path,null} # instead of a design: a one-shot model, named as in predict, to write as ONNX
problem: null # for the VTK fields of a bare file; a design's folder holds its own
out: null # a folder; by default a new one under runs/; for a model also a .onnx file
formats: null # such as [svg,stl]; by default svg, dxf, stl and vtk, and in 3D the last two
width: null # of the whole grid, in millimetres; by default the problem's own, or 1 for each element
thickness: null # of a 2D design, in millimetres; by default the problem's own, or 1
level: null # the density at the outline or surface; by default the one that keeps the design's volume
check: true # solve the written part, and warn if its compliance is over 25% off the design's

hydra:
  callbacks:
    model_paths: {_target_: topogan.cli.sweeping.ModelPaths}
