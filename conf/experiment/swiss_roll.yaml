# @package _global_
# MIMICRI's second simulation: polar coordinates, rolled up in three dimensions.
defaults:
  - override /model: paper

simulation:
  map: swiss_roll
