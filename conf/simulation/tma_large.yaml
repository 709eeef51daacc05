# The size of the mNet paper's study: about 800 cores and 205 peaks.
defaults: [tma_spaced, _self_]
patients: 276
replicates: 3
slides: 6
n_peaks: 205
