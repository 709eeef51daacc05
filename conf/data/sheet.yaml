# Keys that every data type shares.
samples: null # the sample sheet
columns: # your own header for a role; patient=sample says that every sample is another person
  {sample: null, label: null, patient: null, file: null, row: null, column: null,
   x: null, y: null, batch: null, order: null, role: null, split: null}
classes: null # use only these
positive: null # the class that leads the report
markers: [] # numeric columns of the sheet; each is also scored alone
covariates: [] # columns such as sex, age or site: scores by subgroup, and a baseline on them alone
batch_size: 32
