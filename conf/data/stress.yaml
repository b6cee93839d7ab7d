# Plates and L-shapes of 32 × 32, designed for the least peak stress.
defaults: [recipe, _self_]

name: stress
suite: stress
train: 128
validation: 32
test: 48
simp: {filter: density}
train_simp: {steps: 40}
