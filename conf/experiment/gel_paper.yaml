# @package _global_
# As published: trained until every training gel is learnt, with sensitivity taken on those gels.
defaults:
  - override /data: gel
  - override /model: mlp_independent
  - override /simulation: gel
  - override /cv: holdout_half
  - override /optimizer: sgd
  - override /callbacks: none

data:
  spot_measure: density
  inputs: measured
  normalize: null
  min_present: null
model:
  balanced: false
trainer:
  max_epochs: 1000 # the cap
val_size: 0
importance:
  method: sensitivity
  held_out: false
  seeds: 3
  top_ten: true
calibrate: false
