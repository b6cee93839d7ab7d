width: 48
height: 16
depth: 16
volume_fraction: 0.3
supports:
  - {face: left, fix: xyz}
loads:
  - {face: right, y: [7, 9], z: [7, 9], force: [0, -1, 0]}
