# A frozen timm encoder for each image of a run, and a head on its vectors.
defaults: [classifier, _self_]
_target_: mslight.models.encoder_head.EncoderHead
encoder: resnet50 # any timm model
pretrained: true
weights: null # a state dict in a local file, instead of a download
pooling: grid # keeps position; or global, as published
grid: [4, 16] # cells in time and in m/z
stage: 2 # the encoder's stage that the grid reads
pixels: null # a side of the encoder's input; by default, the size it was trained at
hidden: null # units of a layer shared by all windows; null for a linear head
dropout: 0.0
