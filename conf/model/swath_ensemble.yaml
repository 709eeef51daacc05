# Small perceptrons on the aligned peaks, and on the encoder's vectors.
defaults: [ensemble, _self_]
_target_: mslight.models.swath.SwathEnsemble
skip: true # false leaves out the peaks
finetune: null # train so many of the encoder's last blocks, or all
hidden: [4]
powers: [5, 7] # few of very many peaks matter
noise: 1.0
backbone_share: 0.05
backbone_rate: 0.005
most_features: 4096
direct: linear
