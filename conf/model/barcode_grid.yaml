# The direct path, and a frozen ResNet read early on a grid, which keeps each peak's position.
defaults: [alexnet, _self_]
backbone: resnet18
size: 224
grid: 14
dropout: 0.5
direct: linear
lr: 0.00002
