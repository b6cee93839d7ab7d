# What the refiner is validated on. It trains on endless problems of this kind.
defaults: [recipe, _self_]

name: ${.suite}
suite: demanding # or demanding_heat, demanding_solid, demanding_solid_heat
train: 32
validation: 32
test: 32
seed: 500
simp: {crisp: true, coarse_steps: 30, steps: 40}
