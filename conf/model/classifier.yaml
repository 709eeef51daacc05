# Keys that every model has.
defaults: [/_defaults/Classifier@_here_, _self_]
weights: null # the model folder of mslight-pretrain, or a backbone's state dict
direct: null # which of `stacks` the network is stacked with
optimizer: ${optimizer}
scheduler: ${oc.select:scheduler,null}
