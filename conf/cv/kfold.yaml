# Each patient is tested once per repeat.
_target_: mslight.evaluate.splits.KFold
folds: 5
repeats: 1
seed: ${seed} # set it apart to vary the networks on the same splits
