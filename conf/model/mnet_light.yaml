# A small mNet that also sees each peak on its own, stacked with a regression on the summaries.
defaults: [/_defaults/LightMNet@_here_, _self_]
_target_: mslight.models.mnet.LightMNet
direct: linear
lr: 0.004
weight_decay: 0.05
