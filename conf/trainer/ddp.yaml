# One process per device; data.batch_size is per process.
defaults: [default, _self_]
strategy: ddp
devices: auto # all GPUs
num_nodes: 1
