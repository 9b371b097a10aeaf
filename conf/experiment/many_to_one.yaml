# @package _global_
# MIMICRI's third simulation: points beyond a radius of 0.6 all map to one.
defaults:
  - override /model: paper

simulation:
  map: many_to_one
  cells: [256]
  seeds: 5
  fresh: false # true scores on new paths; the paper scores those it was fitted to
model:
  variances: learned
