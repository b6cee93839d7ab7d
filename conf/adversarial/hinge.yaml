name: hinge
gradient_penalty: 0.0
r1: 1.0 # γ; the hinge alone does not bound the discriminator's gradient
r2: 0.0
