# A small perceptron on the feature vector.
defaults: [/_defaults/MLP@_here_, _self_]
_target_: mslight.models.mlp.MLP
