# Lowers the rate when the training loss stops falling.
_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
_partial_: true
patience: 3
