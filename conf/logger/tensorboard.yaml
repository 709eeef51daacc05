# Writes event files in logs/.
_target_: pytorch_lightning.loggers.TensorBoardLogger
name: ''
version: ''
default_hp_metric: false
