# Write a saved front end's features as .npy files. The same command again goes on where it stopped.
defaults:
  - extract_schema
  - common
  - _self_

# One folder with no date in its name, so that a run resumes by default. Its features.json records the settings.
hydra:
  run:
    dir: outputs/features
  output_subdir: null
