# @package _global_
# A small simulated tissue-microarray study, which needs no download.
defaults:
  - tma

demo: true
