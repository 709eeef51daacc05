# @package _global_
# As published: a frozen, pretrained AlexNet with a new last layer.
defaults:
  - override /data: barcode
  - override /model: alexnet
  - override /simulation: barcode
  - override /cv: ten_holdouts
  - override /optimizer: sgd

data:
  batch_size: 5
  normalize: null
model:
  lr: 0.0001
trainer:
  max_epochs: 30
val_size: 0
