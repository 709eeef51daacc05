# The baselines on offer for every data type. A file named after a data type adds its own.
logistic:
  _target_: mslight.estimators.classical.Tuned
  estimator: {_target_: sklearn.linear_model.LogisticRegression, max_iter: 2000}
  grid: {C: [0.001, 0.01, 0.1, 1, 10, 100]}
plsda:
  _target_: mslight.estimators.classical.Tuned
  estimator: {_target_: sklearn.cross_decomposition.PLSRegression, scale: false}
  grid: {n_components: [1, 2, 3, 5, 8]}
svm:
  _target_: mslight.estimators.classical.Tuned
  estimator: {_target_: sklearn.svm.SVC}
  grid: [{kernel: [rbf], C: [1, 10, 100]}, {kernel: [linear], C: [0.001, 0.01, 0.1]}]
forest:
  _target_: mslight.estimators.classical.Tuned
  estimator: {_target_: sklearn.ensemble.RandomForestClassifier, n_estimators: 200}
  grid: {min_samples_leaf: [1, 3]}
  while_tuning: {n_estimators: 60}
xgboost:
  _target_: mslight.estimators.classical.Tuned
  estimator:
    _target_: xgboost.XGBClassifier
    n_estimators: 150
    learning_rate: 0.1
    colsample_bytree: 0.3
    max_bin: 32 # cohorts are dozens, not thousands
    min_child_weight: 0.5
  grid: {max_depth: [2, 4]}

ridge:
  _target_: mslight.estimators.classical.Tuned
  target: regression
  estimator: {_target_: sklearn.linear_model.Ridge}
  grid: {alpha: [0.1, 1, 10, 100, 1000, 10000]}
boosted_trees:
  _target_: mslight.estimators.classical.Tuned
  target: regression
  estimator: &trees
    {_target_: xgboost.XGBRegressor, n_estimators: 150, learning_rate: 0.05, colsample_bytree: 0.3, max_bin: 32}
  grid: {max_depth: [2, 4]}
cox:
  _target_: mslight.estimators.classical.Tuned
  target: survival
  estimator: {_target_: mslight.estimators.plain.CoxRidge}
  grid: {alpha: [0.1, 1, 10, 100, 1000, 10000]}
boosted_cox:
  _target_: mslight.estimators.classical.Tuned
  target: survival
  estimator: {<<: *trees, objective: "survival:cox"}
  grid: {max_depth: [1, 3]}
