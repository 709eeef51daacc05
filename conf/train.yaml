defaults:
  - _self_
  - data: table
  - model/classifier
  - model: mlp
  - optimizer: adamw
  - scheduler: null
  - callbacks: default
  - estimators/default
  - optional estimators: ${data}
  - simulation: null
  - cv: kfold
  - trainer: default
  - logger: csv
  - experiment: demo
  - sweep: null
  - override hydra/job_logging: none

output: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
seed: 0
demo: false # run on a simulated cohort
target: classification # the sheet's label; regression takes its value, survival its time and event
report: true # false writes no report.html and no figures, as for a large sweep
resume: false # go on from the finished folds in `output`

compile: false # train through torch.compile

stacks: # what model.direct may name
  full:
    ridge: ${..linear.ridge}
    trees:
      _target_: mslight.estimators.boosted.Boosted
      settings:
        {n_estimators: 150, learning_rate: 0.07, max_depth: 3, colsample_bytree: 0.3, subsample: 0.8,
         max_bin: 48, min_child_weight: 0.5}
  linear:
    ridge: {_target_: mslight.estimators.ridge.Ridge}
  kernel: # the saved model then holds the training samples' values
    ridge: {_target_: mslight.estimators.ridge.Ridge, kernel: true}

val_size: 0.2 # share of a fold's training patients that decide when to stop; 0 for none
patience: 8 # epochs without a better validation loss; null trains for all of them

baselines: null # all of `estimators`, or a list such as [logistic,svm]
save: network # the model that is saved and leads the report; or panel, or a baseline's name
calibrate: true # fit each model's probabilities to held-out patients; a stack always is
confidence: 0.9 # at which the report counts sure calls
learning_curve: false # also score the saved model on parts of the training patients

panel:
  size: null # also score a formula on so many markers, chosen in each fold; or auto

importance:
  method: integrated_gradients # or sensitivity
  held_out: true # on test samples; false for training samples
  seeds: 1 # networks per fold that rank the features
  top_ten: false # also score a network on the ten leading features, chosen in each fold

permutation:
  count: 0 # validations with labels shuffled between patients
  model: ${save}

hydra:
  callbacks:
    keep_users_files: {_target_: mslight.commands.app.KeepUsersFiles}
  job:
    chdir: false
  output_subdir: null
  run:
    dir: ${output}
  sweep:
    dir: ${output}
    subdir: ${hydra.job.num}
  help:
    template: |
      mslight-train validates and saves a classifier. mslight-prepare takes the same keys, and
      checks the cohort; mslight-pretrain trains it without labels.

        mslight-train experiment=table data.samples=samples.csv data.table=peaks.csv output=run1
        mslight-train experiment=swath data.samples=samples.csv output=run2
        mslight-train experiment=tma data.samples=cores.csv data.peaks=glycans.csv output=run3
        mslight-train experiment=gel demo=true

      Choices (group=option):

      $APP_CONFIG_GROUPS
      Settings (key=value); give an experiment with --help to see its own:

      $CONFIG
