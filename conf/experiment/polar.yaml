# @package _global_
# MIMICRI's first simulation: paths seen in polar coordinates.
defaults:
  - override /model: paper

simulation:
  map: polar
  cells: [2, 4, 8, 16, 32, 64, 128, 256]
