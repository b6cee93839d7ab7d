# @package _global_
# For `topogan train` on a table: the GAN's groups go, and the table's keys come.
defaults:
  - _self_
  - override /data: null
  - override /encoding: null
  - override /model: null
  - override /generator: null
  - override /critic: null
  - override /adversarial: null
  - override /loss: []
  - override /optimizer: null
  - override /callbacks: table

# As in impute.yaml, which explains them.
table: null
columns: null
ignore: []
missing: []
limits: true
max_categories: 10
decimal: null
header: null
