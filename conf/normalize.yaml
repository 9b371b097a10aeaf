# Fit one speaker to another (source=, target=), or, with neither, all speakers into one space.
defaults:
  - common
  - data: simulated
  - method: joint
  - trainer: default
  - _self_

source: null
target: null
extend: null # a saved space, which the source joins
