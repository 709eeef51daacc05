# Raw mzML or mzXML runs, as images of time by m/z.
defaults: [sheet, _self_]
_target_: mslight.datamodules.swath.SwathDataModule
size: 512 # pixels a side, or [times,mz]
mz_range: [0, 2000]
reduce: mean # of the scans in a time row, or sum
levels: all # MS1 and every window, or ms1
scale: log # what the encoder sees: log with its own normalisation, or raw
align: true # retention times, before peaks are measured
max_peaks: 100000 # the strongest are kept
keep_images: null # in the cache, for other encoders; by default, if they come to under 2 GB
jobs: null # runs read at once; by default, one per core
table: null # proteins or peptides, scored on the same splits for comparison
features: null # these four say how to read it, as in table.yaml
measure: null
samples_in: null
decimal: null
# The encoder runs while the data are read, so its keys are passed on.
encoder: ${model.encoder}
pretrained: ${model.pretrained}
weights: ${model.weights}
pooling: ${model.pooling}
grid: ${model.grid}
stage: ${model.stage}
pixels: ${model.pixels}
