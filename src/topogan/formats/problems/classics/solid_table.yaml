# A top that must stay solid, loaded evenly, above four feet.
width: 32
height: 20
depth: 24
volume_fraction: 0.2
supports:
  - {x: [0, 2], y: 0, z: [0, 2], fix: xyz}
  - {x: [30, 32], y: 0, z: [0, 2], fix: xyz}
  - {x: [0, 2], y: 0, z: [22, 24], fix: xyz}
  - {x: [30, 32], y: 0, z: [22, 24], fix: xyz}
loads:
  - {face: top, force: [0, -1, 0]}
solid:
  - {x: [0, 32], y: [19, 20], z: [0, 24]}
