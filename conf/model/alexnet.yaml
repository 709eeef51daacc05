# torchvision's AlexNet with a new last layer.
defaults: [classifier, _self_]
_target_: mslight.models.alexnet.BarcodeNet
backbone: alexnet # or any timm model
pretrained: true # false trains from scratch
weights: null # a state dict in a local file, instead of a download
frozen: true
size: 227 # pixels
grid: null # pool an early stage to this grid, instead of the last one to a point
stage: 2
dropout: 0.0
