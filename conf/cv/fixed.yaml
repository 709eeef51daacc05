# The sheet's split column.
_target_: mslight.evaluate.splits.Fixed
seed: ${seed}
