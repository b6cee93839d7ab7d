idle_material:
  weight: 1.0
  void: 1.0e-4 # Emin
