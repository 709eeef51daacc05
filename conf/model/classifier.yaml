# Keys that every model has.
defaults: [/_defaults/Classifier@_here_, _self_]
direct: null # which of `stacks` the network is stacked with
optimizer: ${optimizer}
scheduler: ${oc.select:scheduler,null}
