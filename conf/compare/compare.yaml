defaults:
  - _self_
  - override hydra/job_logging: none

runs: [] # run folders, or a sweep's folder
model: null # which model of each run to rank; the saved one by default
output: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}

hydra:
  job:
    chdir: false
  output_subdir: null
  run:
    dir: ${output}
  help:
    template: |
      Rank finished runs, with paired tests where their splits are the same.

        mslight-compare runs=[run1,run5] output=comparison

      $CONFIG
