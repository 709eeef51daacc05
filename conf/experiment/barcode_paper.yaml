# @package _global_
# As published: a frozen, pretrained AlexNet with a new last layer. docs/barcode.md lists what differs.
defaults:
  - override /data: barcode
  - override /model: alexnet
  - override /simulation: barcode
  - override /cv: ten_holdouts
  - override /optimizer: sgd
  - override /callbacks: none

data:
  batch_size: 5
  inputs: measured
  normalize: null
  min_present: null
  blank_ratio: null
  groups_in: columns
model:
  lr: 0.0001
  balanced: false
  backbone_dropout: true
trainer:
  max_epochs: 30
val_size: 0
calibrate: false
