# mNet as published.
defaults: [classifier, _self_]
_target_: mslight.models.mnet.MNet
rotate: true # quarter turns in training
flip: false
bottleneck: null # first mix the peaks down to so many channels
average: false # pool over the core before the dense layer
dropout: 0.0
lr: 0.00005
