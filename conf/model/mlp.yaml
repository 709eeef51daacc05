# A small perceptron on the feature vector.
defaults: [classifier, _self_]
_target_: mslight.models.mlp.MLP
hidden: [32] # one or two layers
dropout: 0.0
noise: 0.0 # added to the standardised inputs in training
