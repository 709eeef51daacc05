# torchvision's AlexNet with a new last layer.
defaults: [/_defaults/BarcodeNet@_here_, _self_]
_target_: mslight.models.alexnet.BarcodeNet
