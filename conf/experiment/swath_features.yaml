# @package _global_
# Raw runs by their aligned peaks alone: no encoder, and nothing to download.
defaults: [swath, _self_]

model:
  encoder: null
baselines: [coarse_image, logistic, forest]
