# Simulated scans of one gel, each warped anew, in which ten spots change with the class.
_target_: mslight.methods.gel.simulate.simulate_gel
patients: 20
template: null # a real scan to start from, instead of a drawn gel
fold_change: 2.0
shift: 15.0 # pixels
