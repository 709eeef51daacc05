# @package _global_
# Recommended for one spectrum per sample, as from MALDI-TOF.
defaults:
  - override /data: spectra
  - override /model: spectrum_mlp
  - override /scheduler: cosine
  - override /simulation: spectra

data:
  batch_size: 64
trainer:
  max_epochs: 30
  limit_train_batches: 30 # keeps a large cohort's epochs short
val_size: 0 # each member leaves out its own patients
baselines: [logistic, svm, forest, bins_logistic, bins_svm]
