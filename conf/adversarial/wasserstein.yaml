name: wasserstein
gradient_penalty: 10.0 # the weight; 0 turns it off
r1: 0.0
r2: 0.0
