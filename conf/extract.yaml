# Write a saved front end's features as .npy files. The same command again goes on where it stopped.
defaults:
  - extract_schema
  - common
  - _self_
