parting: # a diversity loss; needs latent noise, and draws=2 or more
  weight: 3.0
  overlap: 0.7 # the intersection over union beyond which two draws are pushed apart
  void: 1.0e-4 # Emin; terms with the same value share a solve, and so does a sharp `compliance`
