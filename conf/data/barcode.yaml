# The same, drawn as barcodes.
defaults: [table, /_defaults/BarcodeSettings@_here_, _self_]
_target_: mslight.datamodules.barcode.BarcodeDataModule
