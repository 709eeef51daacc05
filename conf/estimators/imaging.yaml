# For slides: the usual baselines on the mean spectrum, and votes among pixels.
logistic: {view: mean_spectrum}
plsda: {view: mean_spectrum}
svm: {view: mean_spectrum}
forest: {view: mean_spectrum}
xgboost: {view: mean_spectrum}
pixel_logistic:
  _target_: mslight.estimators.vote.Vote
  estimator: {_target_: sklearn.linear_model.LogisticRegression, max_iter: 2000, C: 0.01}
pixel_forest:
  _target_: mslight.estimators.vote.Vote
  estimator:
    {_target_: sklearn.ensemble.RandomForestClassifier, n_estimators: 60, min_samples_leaf: 5, max_samples: 0.5}
pixel_xgboost:
  _target_: mslight.estimators.vote.Vote
  estimator:
    {_target_: xgboost.XGBClassifier, n_estimators: 100, max_depth: 4, learning_rate: 0.1, colsample_bytree: 0.3,
     max_bin: 32, min_child_weight: 0.5}
pixel_mlp:
  _target_: mslight.estimators.vote.Vote
  estimator: {_target_: sklearn.neural_network.MLPClassifier, hidden_layer_sizes: [32], alpha: 1.0, max_iter: 30}
