# Learn articulation from audio alone. Give a corpus (data=...) or a folder (audio=...).
defaults:
  - common
  - data: null
  - features: mfcc
  - model: default
  - trainer: default
  - _self_
  - experiment: null

audio: null # a folder of audio files, in place of a corpus
speaker: null # a name or a list; by default the corpus's speakers are pooled
holdout: 0.33 # the share of a corpus's sentences, its last, that is kept for scoring; 0 trains on all
sample_rate: 16000 # of the front end's input; other audio is resampled
seed: 0
simulation: null # set by the paper's experiments
microphones: false # set by experiment=microphones
