# Stops early, and scores the weights with the lowest validation loss.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val_loss
  min_delta: 0.001
  patience: ${patience}
model_checkpoint: # each fold's is kept in checkpoints/
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: val_loss
  filename: best
  save_weights_only: true
