# @package _global_
# AlexNet with every layer trained.
defaults:
  - override /data: barcode
  - override /model: alexnet
  - override /simulation: barcode

model:
  frozen: false
  lr: 0.0001
trainer:
  max_epochs: 30
