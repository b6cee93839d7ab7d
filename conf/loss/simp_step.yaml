simp_step:
  weight: 1.0
  steps: 1
  radius: 2.0
  move: 0.2
  greying: 0.0 # the uniform plate's share in SIMP's start, so that a missing member can grow
