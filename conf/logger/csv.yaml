# Writes logs/metrics.csv.
_target_: pytorch_lightning.loggers.CSVLogger
name: ''
version: ''
