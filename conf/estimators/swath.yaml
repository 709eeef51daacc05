coarse_image:
  <<: &logistic
    _target_: mslight.estimators.classical.Tuned
    estimator: ${..logistic.estimator}
    grid: ${..logistic.grid}
  view: coarse_image

# The paper's heads, with its grids and its tuning.
encoder_logistic:
  <<: &head {_target_: mslight.estimators.classical.Tuned, view: encoder, folds: 6, repeats: 2}
  estimator: ${..logistic.estimator}
  grid: {C: [0.1, 1, 10, 100]}
encoder_svm:
  <<: *head
  estimator: {_target_: sklearn.svm.SVC}
  grid: {C: [0.1, 1, 10, 100], kernel: [linear, poly, rbf]}
encoder_forest:
  <<: *head
  estimator: ${..forest.estimator}
  grid: {n_estimators: [100, 500]}
encoder_xgboost:
  <<: *head
  estimator: {_target_: xgboost.XGBClassifier, max_depth: 3, learning_rate: 0.1, colsample_bytree: 0.3,
              max_bin: 32}
  grid: {n_estimators: [100, 500]}

# These run whenever data.table is given.
table_logistic: {<<: *logistic, view: table}
table_svm:
  <<: &table {_target_: mslight.estimators.classical.Tuned, view: table}
  estimator: ${..svm.estimator}
  grid: ${..svm.grid}
table_forest:
  <<: *table
  estimator: ${..forest.estimator}
  grid: ${..forest.grid}
  while_tuning: ${..forest.while_tuning}
table_xgboost:
  <<: *table
  estimator: ${..xgboost.estimator}
  grid: ${..xgboost.grid}
