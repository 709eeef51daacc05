# A spot table.
defaults: [table, _self_]
_target_: mslight.datamodules.gel.GelDataModule
