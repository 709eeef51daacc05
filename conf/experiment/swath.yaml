# @package _global_
# Recommended for raw runs: aligned peaks in the direct path, and the encoder for what they miss.
defaults:
  - override /data: swath
  - override /model: encoder_head
  - override /simulation: swath

model:
  direct: linear
baselines: [coarse_image, logistic, forest, encoder_logistic]
