# A table of features, or a peak list per sample.
defaults: [sheet, /_defaults/ExportSettings@_here_, /_defaults/TableSettings@_here_, _self_]
_target_: mslight.datamodules.table.TableDataModule
