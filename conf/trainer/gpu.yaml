# Fails if there is no GPU.
defaults: [default, _self_]
accelerator: gpu
