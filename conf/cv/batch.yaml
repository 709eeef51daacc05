# Leave one batch out, and with it all other samples of its patients.
defaults: [scheme, _self_]
_target_: mslight.evaluate.splits.LeaveBatchOut
