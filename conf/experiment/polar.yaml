# @package _global_
# MIMICRI's first simulation: paths seen in polar coordinates.
defaults:
  - override /model: paper

simulation:
  map: polar
  cells: [2, 4, 8, 16, 32, 64, 128, 256]
  seeds: 5
  fresh: false # true scores on new paths; the paper scores those it was fitted to
