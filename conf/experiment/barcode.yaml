# @package _global_
# A table, drawn as barcodes.
defaults:
  - override /data: barcode
  - override /model: barcode_grid
  - override /scheduler: cosine
  - override /simulation: barcode

data:
  batch_size: 64
trainer:
  max_epochs: 30
val_size: 0 # each member leaves out its own patients
