defaults:
  - common
  - _self_
  - data: square32
  - encoding: rich
  - model: gan
  - generator: unet
  - critic: conv
  - adversarial: wasserstein
  - loss: [adversarial, mse, volume]
  - optimizer: muon
  - trainer: default
  - callbacks: default
  - logger: wandb
  - experiment: null
  - search: null
  - optional local: default
  - debug: null

task: design
seed: 0
n_critic: 2 # critic (discriminator) updates for each generator update
batch_size: 16
draws: 1 # of each problem in the generator's batch, each with other latent noise; for diversity losses
pose: canonical # mirror and turn every problem to one orientation; or augment (random augmentation), or none
average_generator: null # the decay of an EMA of the generator's weights, such as 0.99
compile: false # torch.compile the generator
monitor: val/compliance_error # picks the best model, stops early, and is a search's objective
monitor_mode: min # or max, if more of it is better
metrics: [] # registered metrics to log at each validation, as val/<name>
evaluate: true # judge the best model on the test split at the end
device: null # for that report, such as cpu or cuda; by default where trainer.accelerator trained
batched: false # solve and encode in batches on a CPU too, as on a GPU
resume: null # a run's folder, to carry on from its checkpoint with its configuration
checkpoints: true # write last.ckpt and best.ckpt; false leaves that to a ModelCheckpoint of yours
checkpoint_minutes: 10 # the longest time between checkpoints; each validation makes one too
tiny: false # shrink the data set and the networks to almost nothing, as debug=fast does

loader:
  workers: null # processes that prepare batches; by default none on a CPU, and up to 8 for a GPU
  reuse_batch: false # one batch for all of a step's updates, rather than a new one for each
  fresh_from: null # from this step on the generator gets endless new problems, without references
  cache_gb: 4 # the most disk space for encoded samples; the rest are encoded when used

start_from: # another run's weights
  generator: null # shipped, a model file, a checkpoint, an address or a run's folder
  critic: null # a checkpoint or a run's folder

hydra:
  callbacks:
    report: {_target_: topogan.cli.sweeping.SweepReport}
    direction: {_target_: topogan.cli.sweeping.SearchDirection}
