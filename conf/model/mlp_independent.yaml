# As published for gels: two hidden units, and an output per class.
defaults: [mlp, _self_]
_target_: mslight.models.mlp.IndependentMLP
hidden: [2]
tolerance: 0.1 # a gel is learnt once all its outputs are this close to their targets
lr: 0.03
