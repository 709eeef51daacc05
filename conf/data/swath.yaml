# Raw runs, as images of time by m/z.
defaults:
  - sheet
  - /_defaults/ExportSettings@_here_
  - /_defaults/FeatureSettings@_here_
  - /_defaults/SwathSettings@_here_
  - /_defaults/EncoderSettings@_global_.model
  - _self_
_target_: mslight.datamodules.swath.SwathDataModule
# The encoder runs as the runs are read. Its keys are set under `model`, and passed on.
encoder: ${model.encoder}
pretrained: ${model.pretrained}
weights: ${model.weights}
pooling: ${model.pooling}
grid: ${model.grid}
stage: ${model.stage}
pixels: ${model.pixels}
skip: ${oc.select:model.skip,false}
finetune: ${oc.select:model.finetune,null}
