# A PatchGAN discriminator, with a map of scores.
name: patch
width: 16
depth: 3
kernel: 5
norm: channel
dropout: 0.0
