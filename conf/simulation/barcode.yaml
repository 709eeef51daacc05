# A simulated LC-MS serum study with ten planted peaks.
_target_: mslight.simulate.barcode.simulate_barcode
patients: 60
peaks: 300
