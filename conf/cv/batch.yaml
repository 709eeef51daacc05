# Leave one batch out, and with it all other samples of its patients.
_target_: mslight.evaluate.splits.LeaveBatchOut
seed: ${seed}
