# An arch whose whole budget would weigh ten times its load. It uses far less.
width: 60
height: 30
volume_fraction: 0.25
physics: {density: 1}
gravity: [0, -0.0222]
supports:
  - {x: 0, y: 0, fix: xy}
  - {x: 60, y: 0, fix: xy}
loads:
  - {x: 30, y: 30, force: [0, -1]}
