grey:
  weight: 0.1
