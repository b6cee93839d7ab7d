# Inverters and grippers of 32 × 24.
defaults: [stress, _self_]

name: mechanism
suite: mechanism
