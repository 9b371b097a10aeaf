# Run a saved normalizer over files or a corpus.
defaults:
  - apply_schema
  - common
  - data: null
  - _self_
