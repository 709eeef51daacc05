# @package _global_
# As published: raw pixels, a globally pooled encoder, four classical heads and one 70/30 split.
# docs/swath.md lists what differs.
defaults:
  - override /data: swath
  - override /model: encoder_head
  - override /simulation: swath
  - override /cv: holdout

data:
  scale: raw
  mz_range: [0, 2000]
model:
  pooling: global
estimators: # as the libraries ran them by default at the time
  encoder_logistic: &plain {balanced: false, calibrated: false}
  encoder_forest: *plain
  encoder_svm:
    <<: *plain
    estimator: {gamma: auto}
  encoder_xgboost:
    <<: *plain
    estimator: {colsample_bytree: 1, base_score: 0.5, tree_method: exact}
baselines: [encoder_logistic, encoder_svm, encoder_forest, encoder_xgboost, coarse_image]
save: encoder_logistic
calibrate: false
