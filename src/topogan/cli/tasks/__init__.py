"""What `topogan train` can train: one module a task, each with a `train_task`."""
