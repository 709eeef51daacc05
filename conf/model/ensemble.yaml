# Small perceptrons trained as one, stacked with ridge regressions and boosted trees.
defaults: [/_defaults/Ensemble@_here_, _self_]
_target_: mslight.models.ensemble.Ensemble
direct: full
lr: 0.02
weight_decay: 0.1
