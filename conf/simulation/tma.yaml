# Simulated imzML slides and their map, with ten planted peaks.
_target_: mslight.methods.tma.simulate.simulate_tma
patients: 72
replicates: 2 # cores per patient
slides: 3
n_peaks: 60
signal: both # level, patches, rim, both (level and patches), or together (patches that coincide)
effect: 0.6 # standard deviations between patients
drawn_map: true # or a sheet with a row per core
