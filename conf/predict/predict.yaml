defaults:
  - _self_
  - override hydra/job_logging: none

model: null # a run's model folder
output: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
sensitivity: null # such as 0.95: call at the threshold that reached it on held-out samples
specificity: null
confidence: 0.9 # how often the candidates, or a value's interval, should hold the truth
prevalence: null # the positive class's share here, or {a:0.9,b:0.07,c:0.03}; turns probabilities into risks
report: true # false writes no report.html
explain: true # write each sample's leading contributions
embeddings: false # write what the network makes of each sample
recalibrate: false # from a labelled sheet, write a model adjusted to this site
trust: [] # classes of your own that the model may use
accelerator: auto # or cpu

data: # the model remembers its other data keys; +data.KEY=... replaces one
  samples: null
  table: null
  map: null
  library: null # to name features by, in place of the names that the model has
  covariates: null # columns to score subgroups by, where the sheet has labels
  samples_in: null
  decimal: null
  worksheet: null
  measure: null
  feature_names: null
  long: null
  trust_order: null # true: features without names, and several tables, are in the order of training
  columns: {sample: null, label: null, patient: null, file: null, row: null, column: null,
            x: null, y: null, batch: null, order: null, role: null, split: null,
            value: null, time: null, event: null, regions: null}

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
  help:
    template: |
      Classify new samples with a saved model. If the sheet has labels, they are scored too.

        mslight-predict model=run1/model data.samples=new.csv data.table=new_peaks.csv output=calls

      $CONFIG
