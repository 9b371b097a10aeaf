# @package _global_
# MIMICRI's third simulation, with the points inside the radius cubed.
defaults:
  - override /model: paper

simulation:
  map: many_to_one_cubed
  cells: [256]
  seeds: 5
  fresh: false # true scores on new paths; the paper scores those it was fitted to
model:
  variances: learned
