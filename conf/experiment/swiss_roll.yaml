# @package _global_
# MIMICRI's second simulation: polar coordinates, rolled up in three dimensions.
defaults:
  - override /model: paper

simulation:
  map: swiss_roll
  cells: [256]
  seeds: 5
  fresh: false # true scores on new paths; the paper scores those it was fitted to
