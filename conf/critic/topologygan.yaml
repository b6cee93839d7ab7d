# TopologyGAN's discriminator at its published size. Its optional dropout is 0.3.
name: conv
width: 32
depth: 4
kernel: 5
norm: batch
dropout: 0.0
