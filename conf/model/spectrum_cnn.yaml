# A 1D convolutional network along the spectrum.
defaults: [/_defaults/SpectrumNet@_here_, _self_]
_target_: mslight.models.spectrum.SpectrumNet
lr: 0.02
weight_decay: 0.1
