# @package _global_
# Recommended for gels: the table's network on their spots.
defaults:
  - table
  - override /data: gel
  - override /simulation: gel

importance:
  method: sensitivity
  top_ten: true
