# A simulated LC-MS serum study with ten planted peaks.
_target_: mslight.methods.barcode.simulate.simulate_barcode
patients: 60
peaks: 300
