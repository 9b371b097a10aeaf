# Writes metrics.csv into the run's folder.
csv:
  _target_: lightning.pytorch.loggers.CSVLogger
  name: ""
  version: ""
