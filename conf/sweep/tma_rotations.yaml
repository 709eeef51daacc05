# @package _global_
# The mNet paper's comparison: with and without rotations.
model:
  flip: false
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.rotate: true,false
