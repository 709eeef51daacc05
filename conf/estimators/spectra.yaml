# The default baselines see the peaks, and these the bins.
bins_logistic:
  <<: &bins {_target_: mslight.estimators.classical.Tuned, view: bins}
  estimator: ${..logistic.estimator}
  grid: ${..logistic.grid}
bins_svm:
  <<: *bins
  estimator: ${..svm.estimator}
  grid: ${..svm.grid}
