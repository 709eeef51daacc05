# @package _global_
# Recommended for gels, and quick on any table.
defaults:
  - override /data: gel
  - override /model: mlp_regularised
  - override /simulation: gel

importance:
  method: sensitivity
  seeds: 3
  top_ten: true
