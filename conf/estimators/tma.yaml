defaults: [imaging, _self_]
logistic_spatial:
  _target_: mslight.estimators.classical.Tuned
  estimator: ${..logistic.estimator}
  grid: ${..logistic.grid}
  view: spatial
