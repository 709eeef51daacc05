# imzML slides of tissue microarrays, cut into one cube per core.
defaults: [sheet, _self_]
_target_: mslight.datamodules.tma.TMADataModule
map: null # a grid of patient ids; data.samples then has a row per patient and slide
# How the map must be turned to look like the picture of the slide: as_drawn, flip_left_right,
# flip_up_down, rotate_180, rotate_left, rotate_right, transpose or antitranspose.
orientation: as_drawn
peaks: null # a list of m/z values; without one, peaks are picked
n_peaks: 200 # how many to pick, at most
tolerance: 0.1 # either side of a peak
unit: Da # or ppm
drift: true # correct mass drift on the strongest peaks
normalize: tic # or matrix, or none
diameter: null # of a core, in pixels; estimated if not given
detector: disc # or window, as published
log: true
spatial: true # describe each peak by its patchiness and rim, besides its level
check_uuid: true # that an .ibd belongs to its .imzML
duplicates: refuse # pixels measured twice: refuse, first or mean
