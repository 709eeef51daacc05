# mNet as published.
defaults: [/_defaults/MNet@_here_, _self_]
_target_: mslight.models.mnet.MNet
lr: 0.00005
