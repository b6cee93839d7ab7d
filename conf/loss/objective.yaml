# The problems' own objective, such as stress or a mechanism's motion.
objective:
  weight: 0.1
  void: 1.0e-4 # Emin, the stiffness of void as a share of the solid's
  norm: 8.0 # the p of an objective that has a p-norm
  constraints: 3.0 # the weight of missed constraints, relative to the objective
  sharp: false # judge the design in black and white, so that grey gains nothing
  equalize: false # give every design's gradient one size, so that a broken one cannot rule a batch
