# @package _global_
# As published: the sliding window, mNet on all quarter turns, and a fifth of the patients to test.
defaults:
  - override /data: tma
  - override /model: mnet
  - override /simulation: tma_spaced
  - override /cv: holdout_fifth

data:
  detector: window
  log: false
  spatial: false
  inputs: measured
model:
  every_turn: true
val_size: 0
trainer:
  max_epochs: 50 # the paper gives no number
calibrate: false
