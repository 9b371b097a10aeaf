# Normalize, compare and invert simulated speakers.
defaults:
  - common
  - _self_

sentences: 16
seed: 0
