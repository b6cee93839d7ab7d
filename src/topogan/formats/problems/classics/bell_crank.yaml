# A steel lever in mm, N and kg. It turns on a pin, and a rod holds its upper arm.
units: mm
width: 120
height: 80
thickness: 8
element_size: 1
volume_fraction: 0.25
physics: {young: 210000, density: 7.85e-6, yield_stress: 275}
holes:
  - {x: 16, y: 16, diameter: 12, boss: 26, fix: pin}
  - {x: 16, y: 68, diameter: 8, boss: 18, fix: x}
  - {x: 108, y: 16, diameter: 8, boss: 18, force: [0, -1000]}
empty:
  - {x: [56, 120], y: [44, 80]}
