# The lightest aluminium plate, in mm, N and kg, that keeps a safety factor of 1.5.
units: mm
width: 200
height: 80
thickness: 6
element_size: 1.25
volume_fraction: 0.3 # only the start
objective: mass
safety_factor: 1.5
physics: {young: 70000, poisson: 0.33, density: 2.7e-6, yield_stress: 240}
mirror: [y]
holes:
  - {x: 15, y: 15, diameter: 8.5, boss: 18, fix: xy}
  - {x: 15, y: 65, diameter: 8.5, boss: 18, fix: xy}
  - {x: 185, y: 40, diameter: 10, boss: 20, force: [0, -2000]}
