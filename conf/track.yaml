# Estimate lip, jaw and tongue movement from audio. The same command again goes on where it stopped.
defaults:
  - track_schema
  - common
  - _self_
