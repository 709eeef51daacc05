# imzML slides of tissue microarrays, cut into one cube per core.
defaults: [sheet, /_defaults/SlideSettings@_here_, /_defaults/TMASettings@_here_, _self_]
_target_: mslight.datamodules.tma.TMADataModule
