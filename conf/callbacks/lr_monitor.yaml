# The default ones, and the learning rate logged beside the losses.
defaults: [default, _self_]
lr_monitor:
  _target_: pytorch_lightning.callbacks.LearningRateMonitor
  logging_interval: epoch
