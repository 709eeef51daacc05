# The same, or raw runs, drawn as barcodes.
defaults: [table, /_defaults/FeatureSettings@_here_, /_defaults/BarcodeSettings@_here_, _self_]
_target_: mslight.datamodules.barcode.BarcodeDataModule
