# @package _global_
# MIMICRI's third simulation: points beyond a radius of 0.6 all map to one.
defaults:
  - override /model: paper

simulation:
  map: many_to_one
model:
  variances: learned
