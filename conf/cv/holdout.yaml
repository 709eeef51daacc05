# A share of the patients is tested.
_target_: mslight.evaluate.splits.Holdout
test_size: 0.3
repeats: 1
seed: ${seed}
