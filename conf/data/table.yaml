# A table of features.
defaults: [sheet, _self_]
_target_: mslight.datamodules.table.TableDataModule
table: null
features: null # a range (M1:M189), pattern (M*) or list; needed if the sheet is the table
exclude: [] # features to leave out
measure: null # which block of an export, such as "Raw abundance"; the normalised one by default
samples_in: null # rows or columns, if the ids fit both
decimal: null # point or comma, if the file does not settle it
worksheet: null # if several hold the samples
logged: null # true or false; by default, judged from the training values
normalize: quotient # each sample to the training samples: quotient, quantile or null
qc_cv: 0.5 # drop features that vary more over the QC injections
qc_ratio: true # divide by the QC injections of the batch
signal_to_noise: 5.0
blank_ratio: 3.0 # drop features below this multiple of the blanks
coeluting: true # drop isotopes, adducts and fragments
