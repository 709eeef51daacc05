# @package _global_
# Recommended for raw runs: the aligned peaks, and the encoder for what they miss.
defaults:
  - override /data: swath
  - override /model: swath_ensemble
  - override /scheduler: cosine
  - override /simulation: swath

trainer:
  max_epochs: 30
  limit_train_batches: 30 # keeps a large cohort's epochs short
val_size: 0 # each member leaves out its own patients
baselines: [coarse_image, logistic, forest, encoder_logistic]
