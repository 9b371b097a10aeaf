# @package _global_
# MIMICRI's third simulation, with the points inside the radius cubed.
defaults:
  - override /model: paper

simulation:
  map: many_to_one_cubed
model:
  variances: learned
