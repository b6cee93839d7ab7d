name: unet
width: 32
max_width: 64
depth: 2
blocks: 1
patch: 2
norm: none # or batch, channel, instance, spectral
noise: 0 # channels of Gaussian latent noise, concatenated to the inputs
noise_grid: null # values along each side of a channel, such as 4 or [1,4]; null is one an element
styles: 0 # the latent is a mixture with this many centres, which successive draws take in turn
volume_layer: false # shift the logits so that the mean density is the budget
