width: 80
height: 80
volume_fraction: 0.3
supports:
  - {x: [0, 32], y: 80, fix: xy}
loads:
  - {x: 80, y: [28, 32], force: [0, -1]}
empty:
  - {x: [32, 80], y: [32, 80]}
