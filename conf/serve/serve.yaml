defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

model: null # a run's model folder
output: served # holds history.sqlite, and uploads while they are called
port: 8421 # 0 takes a free one
host: 127.0.0.1 # this machine alone. For a department, keep it, and put a proxy with TLS in front
hosts: [] # further names that the server is reached by, such as that proxy's
max_upload_mb: 4000 # of one request, with its zips unpacked

# As for mslight-predict.
confidence: 0.9
sensitivity: null
specificity: null
prevalence: null
trust: []
accelerator: auto

hydra:
  job:
    chdir: false
  output_subdir: null
  run:
    dir: ${output}
  help:
    template: |
      Keep a model loaded, behind a page and an API. MSLIGHT_TOKEN sets the token.

        mslight-serve model=run1/model

      $CONFIG
