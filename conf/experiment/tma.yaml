# @package _global_
# Recommended for tissue microarrays.
defaults:
  - override /data: tma
  - override /model: mnet_light
  - override /simulation: tma
