# @package _global_
# Recommended for whole tissue sections.
defaults:
  - override /data: tissue
  - override /model: attention
  - override /simulation: tissue

val_size: 0 # a few validation patients would stop training by chance
trainer:
  max_epochs: 10
