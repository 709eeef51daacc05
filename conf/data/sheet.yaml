# Keys that every data type shares. The class that a default comes from explains it.
defaults: [/_defaults/Settings@_here_, _self_]
samples: null # the sample sheet
target: ${target}
columns: # your own header for a role; patient=sample says that every sample is another person
  {sample: null, label: null, patient: null, file: null, row: null, column: null,
   x: null, y: null, batch: null, order: null, role: null, split: null,
   value: null, time: null, event: null, regions: null}
