width: 96
height: 48
volume_fraction: 0.4
supports:
  - {edge: left, fix: xy}
loads:
  - {x: 96, y: 24, force: [0, -1]}
