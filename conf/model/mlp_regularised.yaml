# One perceptron held back for a few dozen samples, stacked with ridge regressions.
defaults: [mlp, _self_]
dropout: 0.3
noise: 0.3
direct: linear
weight_decay: 0.1
