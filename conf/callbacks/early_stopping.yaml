# Ends a run once the loss on the held-out groups has stopped falling. It needs a holdout.
early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: val/loss
  patience: 5 # validations
