# Gel scans named in the sheet's file column, or a spot table.
defaults: [table, _self_]
_target_: mslight.datamodules.gel.GelDataModule
reference: null # the sample that the others are aligned to; by default, chosen by quality
spot_measure: relative_volume # or volume, density, area
polarity: null # dark or bright spots; by default, judged from each scan
min_alignment: 0.35 # a gel that correlates less with the reference is refused
