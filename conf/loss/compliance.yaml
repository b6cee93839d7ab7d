compliance:
  weight: 0.1
  void: 1.0e-3 # Emin, the stiffness of void as a share of the solid's; null is each problem's own
  penalty: 3.0 # SIMP's exponent
  double: false # judge the design as a predictor would draw it on a grid twice as fine
  sharp: false # judge it in black and white, so that grey gains nothing
  ceiling: null # such as 8: clip each element's sensitivity at this multiple of the material's mean
