# Simulated MALDI-TOF spectra in duplicate, in which five peaks rise with each class.
_target_: mslight.methods.spectra.simulate.simulate_spectra
patients: 40
replicates: 2
classes: 2
fold_change: 2.5
drift: 500.0 # ppm between spectra
