# @package _global_
# Recommended for any table of features.
defaults:
  - override /data: table
  - override /model: ensemble
  - override /scheduler: cosine
  - override /simulation: barcode

data:
  batch_size: 64
trainer:
  max_epochs: 70
val_size: 0 # each member leaves out its own patients
