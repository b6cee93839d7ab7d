name: u_se_resnet
width: 8
blocks: 2
ratio: 16
norm: batch
noise: 0 # channels of Gaussian latent noise, concatenated to the inputs
noise_grid: null # values along each side of a channel, such as 4 or [1,4]; null is one an element
styles: 0 # the latent is a mixture with this many centres, which successive draws take in turn
volume_layer: false # shift the logits so that the mean density is the budget
