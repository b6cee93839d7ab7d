parted_step: # a diversity loss; needs latent noise, and draws=2 or more
  weight: 2.0
  push: 20.0 # how hard similar draws are pushed apart; at 0 this is `simp_step`
  overlap: 0.68 # the intersection over union above which two draws count as similar
  steps: 2
  radius: 1.5
  move: 0.3
  greying: 0.2
