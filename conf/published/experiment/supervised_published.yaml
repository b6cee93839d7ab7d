# @package _global_
defaults:
  - supervised
  - override /generator: convnext_published
