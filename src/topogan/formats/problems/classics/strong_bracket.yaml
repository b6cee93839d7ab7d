# The L-bracket for the least peak stress, which rounds its inner corner.
width: 80
height: 80
volume_fraction: 0.25
objective: stress
supports:
  - {x: [0, 32], y: 80, fix: xy}
loads:
  - {x: [74, 80], y: 32, force: [0, -1]}
solid:
  - {x: [74, 80], y: [29, 32]}
empty:
  - {x: [32, 80], y: [32, 80]}
