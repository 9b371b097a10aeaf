# Adapt the built-in tracker to recordings with tracks: a corpus (data=...), or one speaker's files (input=...).
defaults:
  - calibrate_schema
  - common
  - data: null
  - _self_
