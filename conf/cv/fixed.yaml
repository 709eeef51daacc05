# The sheet's split column.
defaults: [scheme, _self_]
_target_: mslight.evaluate.splits.Fixed
