# A peak table, or a peak list per sample, drawn as barcodes.
defaults: [table, _self_]
_target_: mslight.datamodules.barcode.BarcodeDataModule
layout: pca # or time
colour: true # by one or two data.markers, if given
mz_tolerance: 0.08 # Da, for matching peak lists
time_tolerance: 0.5 # minutes
standard: null # [m/z,minutes] of an internal standard that corrects each peak list
