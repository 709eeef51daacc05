# Keys that every scheme has. `jobs` folds run side by side, on a GPU each if there are several.
defaults: [/_defaults/Scheme@_here_, _self_]
seed: ${seed} # set it apart to vary the networks on the same splits
