# Gel scans named in the sheet's file column, or a spot table.
defaults: [table, /_defaults/GelSettings@_here_, _self_]
_target_: mslight.datamodules.gel.GelDataModule
