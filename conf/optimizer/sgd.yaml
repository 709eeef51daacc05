_target_: torch.optim.SGD
_partial_: true
lr: null # by default, model.lr
weight_decay: null # by default, model.weight_decay
momentum: 0.9
