# Two hot components, cooled through a short stretch of the left edge.
width: 32
height: 32
volume_fraction: 0.3
physics: {kind: conduction}
sinks:
  - {x: 0, y: [13, 19]}
sources:
  - {x: [24, 28], y: [24, 28], heat: 1}
  - {x: [18, 22], y: [3, 7], heat: 0.7}
