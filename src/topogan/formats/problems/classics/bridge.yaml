# A deck that must stay solid, loaded evenly, above two pins.
width: 120
height: 40
volume_fraction: 0.35
supports:
  - {x: 0, y: 0, fix: xy}
  - {x: 120, y: 0, fix: xy}
loads:
  - {edge: top, force: [0, -1]}
solid:
  - {x: [0, 120], y: [38, 40]}
