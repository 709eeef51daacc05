# The direct path, and a perceptron held back for a few dozen samples.
defaults: [mlp, _self_]
dropout: 0.3
noise: 0.3
direct: linear
weight_decay: 0.1
