tensorboard:
  _target_: artnorm_torch.training.trainer.StepLogger
  name: ""
  version: ""
  default_hp_metric: false
