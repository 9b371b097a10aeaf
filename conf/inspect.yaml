# Describe track files or a corpus, and find their faults.
defaults:
  - inspect_schema
  - common
  - data: null
  - _self_
