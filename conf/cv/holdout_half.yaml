# The gel paper's scheme.
defaults: [holdout, _self_]
test_size: 0.5
