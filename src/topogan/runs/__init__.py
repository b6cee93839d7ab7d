"""What a cluster needs around a Trainer: folders, exact resuming, ranks, signals and W&B."""
