# What the shipped model is validated on. It trains on endless problems of this kind.
defaults: [recipe, _self_]

name: wide
suite: wide
train: 256
validation: 128
test: 0
seed: 200
simp: {radius: 1.5}
train_simp: {steps: 20}
