# Simulated SWATH runs, in which the fragments of ten peptides change with the class.
_target_: mslight.methods.swath.simulate.simulate_swath
patients: 40
windows: 4
cycles: 150
peptides: 1000
changed: 10
fold_change: 2.5
shift: 10.0 # seconds between runs, of a 30-minute gradient
drift: 0.3 # in log intensity
