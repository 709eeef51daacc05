# imzML slides of whole sections, with a label for each section or for regions drawn on it.
defaults: [sheet, /_defaults/SlideSettings@_here_, /_defaults/TissueSettings@_here_, _self_]
_target_: mslight.datamodules.tissue.TissueDataModule
batch_size: 4
columns: {regions: null}
