hinges:
  weight: 2.0
