# The barcode paper's scheme.
defaults: [holdout, _self_]
test_size: 0.4
repeats: 10
