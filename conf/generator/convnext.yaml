name: convnext
width: 16
depths: [1, 1, 2, 1]
layer_scale: 0.1 # the published 1e-6 takes longer to grow than a laptop run lasts
stochastic_depth: 0.1
norm: channel
noise: 0 # channels of Gaussian latent noise, concatenated to the inputs
noise_grid: null # values along each side of a channel, such as 4 or [1,4]; null is one an element
styles: 0 # the latent is a mixture with this many centres, which successive draws take in turn
volume_layer: false # shift the logits so that the mean density is the budget
