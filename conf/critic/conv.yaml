# A convolutional discriminator, with one score for each design.
name: conv
width: 16
depth: 3
kernel: 3
norm: channel # or batch, instance, layer, spectral, none
dropout: 0.0
