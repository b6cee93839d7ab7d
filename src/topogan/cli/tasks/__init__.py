"""The tasks of `topogan train` for tables. The task for designs is `topogan/experiment.py`."""
