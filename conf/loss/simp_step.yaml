simp_step:
  weight: 1.0
  steps: 1
  radius: 2.0
  move: 0.2
  greying: 0.0 # the uniform plate's share in SIMP's start, so that a missing member can grow
  void: 1.0e-3 # Emin, as in `compliance` so that they share a solve; null is each problem's own
