lag: # needs latent noise, and draws=2 or more
  weight: 2.0
  slack: 0.04 # a draw may be this much softer than its problem's stiffest without a penalty
  ceiling: 30.0 # as in `compliance`
  void: 1.0e-4 # Emin
