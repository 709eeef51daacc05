# Small perceptrons on the cells, and on a frozen ResNet read early on a grid.
defaults:
  - ensemble
  - /_defaults/BarcodeEnsemble@_here_
  - _self_
_target_: mslight.models.barcode.BarcodeEnsemble
hidden: [8]
direct: linear
