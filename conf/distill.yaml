# Train a small, quick copy of a front end or a tracker on your own audio (audio=...).
defaults:
  - distill_schema
  - common
  - trainer: default
  - logger: tensorboard
  - _self_
  - callbacks: null
  - experiment: null

trainer:
  checkpoint_every: 200

callbacks:
  board:
    _target_: artnorm_torch.training.distillation_board.DistillationBoard
