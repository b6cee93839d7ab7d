# R3GAN's objective: relativistic pairs, and a slope held near 0 at real and at fake designs.
name: relativistic
gradient_penalty: 0.0
r1: 1.0 # γ
r2: 1.0
