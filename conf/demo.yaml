# Normalize, compare and invert simulated speakers.
defaults:
  - demo_schema
  - common
  - _self_
