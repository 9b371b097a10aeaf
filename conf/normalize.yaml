# Fit one speaker to another (source=, target=), or, with neither, all speakers into one space.
defaults:
  - normalize_schema
  - common
  - data: simulated
  - method: anatomical
  - trainer: default
  - logger: tensorboard
  - _self_
  - callbacks: null
  - experiment: null

callbacks:
  board:
    _target_: artnorm_torch.training.normalization_board.NormalizationBoard
