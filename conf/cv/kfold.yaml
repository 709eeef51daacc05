# Each patient is tested once per repeat.
defaults: [scheme, /_defaults/KFold@_here_, _self_]
_target_: mslight.evaluate.splits.KFold
