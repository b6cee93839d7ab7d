# @package _global_
# The GAN, with a compliant mechanism's motion as a loss term. See docs/objectives.md.
defaults:
  - stress
  - override /data: mechanism
