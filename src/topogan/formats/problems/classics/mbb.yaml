# Half of the MBB beam: the left edge is its line of symmetry.
width: 120
height: 40
volume_fraction: 0.5
supports:
  - {edge: left, fix: x}
  - {x: 120, y: 0, fix: y}
loads:
  - {x: 0, y: 40, force: [0, -1]}
