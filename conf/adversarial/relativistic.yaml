# R3GAN's objective: relativistic pairs, and zero-centred gradient penalties on real (R1) and fake (R2) designs.
name: relativistic
gradient_penalty: 0.0
r1: 1.0 # γ
r2: 1.0
