# The lower half of a force inverter: pushed to the right, its far end is to move to the left.
width: 80
height: 40
volume_fraction: 0.3
objective: mechanism
supports:
  - {edge: top, fix: y}
  - {x: 0, y: [0, 1], fix: xy}
loads:
  - {x: 0, y: 40, force: [1, 0]}
springs:
  - {x: 0, y: 40, stiffness: [0.1, 0]}
  - {x: 80, y: 40, stiffness: [0.1, 0]}
outputs:
  - {x: 80, y: 40, direction: [-1, 0]}
