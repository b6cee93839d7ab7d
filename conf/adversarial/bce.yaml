name: bce
gradient_penalty: 10.0 # the weight; 0 turns it off
r1: 0.0
r2: 0.0
critic_smoothing: 0.0 # 0.15 makes the labels 0.85 and 0.15
generator_smoothing: 0.0
