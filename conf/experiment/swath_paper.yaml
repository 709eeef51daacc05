# @package _global_
# As published: raw pixels, a globally pooled encoder, four classical heads and one 70/30 split.
defaults:
  - override /data: swath
  - override /model: encoder_head
  - override /simulation: swath
  - override /cv: holdout

data:
  scale: raw
model:
  pooling: global
baselines: [encoder_logistic, encoder_svm, encoder_forest, encoder_xgboost, coarse_image]
save: encoder_logistic
