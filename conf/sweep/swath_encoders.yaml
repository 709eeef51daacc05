# @package _global_
# The SWATH paper's comparison: encoders x resolution x MS level.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.encoder: resnet18,resnet50,mobilenetv2_100
      data.size: 512,2048
      data.levels: all,ms1
