# Small perceptrons on the bins. With few patients, stacking them only added noise.
defaults: [ensemble, _self_]
hidden: [16]
direct: null
