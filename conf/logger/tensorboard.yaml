# Any of Lightning's loggers can be named like this. Its save_dir is the run's folder unless set.
tensorboard:
  _target_: lightning.pytorch.loggers.TensorBoardLogger
  name: tensorboard
  version: "" # so that a resumed run adds to the same curves
  default_hp_metric: false
