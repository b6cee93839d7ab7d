# Half of the MBB beam, printed from the bottom up with no overhang beyond 45 degrees.
width: 90
height: 30
volume_fraction: 0.5
build_direction: +y
supports:
  - {edge: left, fix: x}
  - {x: 90, y: 0, fix: y}
loads:
  - {x: 0, y: 30, force: [0, -1]}
