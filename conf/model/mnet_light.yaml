# The direct path, and a quicker mNet for what the arrangement within a core adds to it.
defaults: [mnet, _self_]
flip: true
bottleneck: 16
average: true
dropout: 0.2
direct: linear
lr: 0.002
weight_decay: 0.05
