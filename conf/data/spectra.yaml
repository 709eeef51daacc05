# One spectrum for each sample, named in the sheet's file column.
defaults: [sheet, /_defaults/SpectraSettings@_here_, _self_]
_target_: mslight.datamodules.spectra.SpectraDataModule
