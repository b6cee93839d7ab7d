# What the shipped model starts from. It then gets endless problems of this kind.
defaults: [recipe, _self_]

name: release
suite: broad
train: 4096
validation: 384
test: 0
seed: 100
simp: {radius: 1.5}
train_simp: {steps: 30}
