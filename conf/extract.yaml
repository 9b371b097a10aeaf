# Write a saved front end's features as .npy files. The same command again goes on where it stopped.
defaults:
  - common
  - _self_

frontend: ??? # a saved front end
audio: ??? # a folder, an audio file, or a manifest: .csv, .tsv, NeMo's .json or .jsonl, Kaldi's .scp, or a .txt list
output: null # a folder; by default outputs/features
filterbanks: 0 # how many log-mel channels come before the paths
frame_rate: null # frames a second; by default the front end's own
normalize: false # true gives each channel of each file zero mean and unit variance
batch_seconds: 60 # how much audio runs at once
device: auto # cpu, cuda or cuda:N
overwrite: false # true deletes another model's features from the folder, and replaces files in the way; never inputs

# One folder with no date in its name, so that a run resumes by default. Its features.json records the settings.
hydra:
  run:
    dir: outputs/features
  output_subdir: null
