# @package _global_
# Recommended for peak tables.
defaults:
  - override /data: barcode
  - override /model: barcode_grid
  - override /simulation: barcode
