# @package _global_
# Recommended for tissue microarrays.
defaults:
  - override /data: tma
  - override /model: mnet_light
  - override /simulation: tma

data:
  batch_size: 16
val_size: 0 # every patient trains; the stack is weighted in inner folds
trainer:
  max_epochs: 12
