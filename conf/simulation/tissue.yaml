# Simulated imzML sections, half of them with a lesion in which ten peaks change.
_target_: mslight.methods.tissue.simulate.simulate_tissue
patients: 40
pixels: 1000 # of tissue, in a section
n_peaks: 60
lesion: 0.1 # its share of the tissue
effect: 0.4 # natural log
per_slide: 1 # sections
regions: false # outlines instead of a label for each section
