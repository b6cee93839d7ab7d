# Arguments of Lightning's Trainer. A step is n_critic critic updates and one generator update.
max_steps: 800 # the first of these three limits ends the run; null lifts one
max_epochs: null
max_time: null # such as {hours: 2}
val_check_interval: 200
log_every_n_steps: 10
accelerator: auto
devices: 1 # on each node; with more, DDP
num_nodes: 1
precision: auto # bf16-mixed where the hardware has it, otherwise 32-true
