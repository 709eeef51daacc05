# As published for gels: two hidden units, and an output per class.
defaults: [mlp, /_defaults/IndependentMLP@_here_, _self_]
_target_: mslight.models.mlp.IndependentMLP
hidden: [2]
lr: 0.03
