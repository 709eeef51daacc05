_target_: torch.optim.Adam
_partial_: true
lr: null # by default, model.lr
weight_decay: null # by default, model.weight_decay
