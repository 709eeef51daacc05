# @package _global_
# As published: the sliding window, mNet with quarter turns, and a fifth of the patients to test.
defaults:
  - override /data: tma
  - override /model: mnet
  - override /simulation: tma_spaced
  - override /cv: holdout_fifth

data:
  detector: window
  log: false
  spatial: false
trainer:
  max_epochs: 100 # the paper gives no number; validation patients decide when to stop
