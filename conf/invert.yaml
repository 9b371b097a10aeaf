# Learn articulation from audio alone. Give a corpus (data=...) or a folder (audio=...).
defaults:
  - invert_schema
  - common
  - data: null
  - features: mfcc
  - model: default
  - trainer: default
  - logger: tensorboard
  - _self_
  - callbacks: null
  - experiment: null

callbacks:
  board:
    _target_: artnorm_torch.training.inversion_board.InversionBoard
