# Keys that every model shares.
direct: null # a path from the values to the logits, beside the network: kernel, linear or null
optimizer: adam # or sgd, with momentum
lr: 0.001
weight_decay: 0.0
