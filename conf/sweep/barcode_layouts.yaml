# @package _global_
# The barcode paper's comparison: time against PCA order, pretrained against scratch, and grey
# against colour. Name data.markers, or the coloured barcodes are grey too.
model:
  frozen: ${model.pretrained} # a network that starts from scratch trains every layer
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.layout: time,pca
      model.pretrained: true,false
      data.colour: false,true
