# Searches the swept keys for the lowest log loss on validation patients.
_target_: hydra_plugins.mslight_optuna.OptunaSweeper
n_trials: 20
n_jobs: 1 # trials handed to the launcher at once
seed: 0
params: null # keys and their ranges, as a sweep config gives them
