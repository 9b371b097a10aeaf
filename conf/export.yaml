# Write a corpus, or some track files, as one tidy table.
defaults:
  - export_schema
  - common
  - data: null
  - _self_
