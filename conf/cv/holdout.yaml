# A share of the patients is tested.
defaults: [scheme, /_defaults/Holdout@_here_, _self_]
_target_: mslight.evaluate.splits.Holdout
