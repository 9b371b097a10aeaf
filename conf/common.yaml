# What every command shares. Microseconds in the folder's name keep runs that start together apart.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

hydra:
  output_subdir: null  # the command saves the settings itself, once the folder is its own
  job:
    name: ${hydra.job.config_name}
  run:
    dir: outputs/${hydra.job.name}/${now:%Y-%m-%d_%H-%M-%S.%f}
  sweep:
    dir: outputs/${hydra.job.name}/${now:%Y-%m-%d_%H-%M-%S.%f}
  help:
    template: |
      usage: artnorm ${hydra.job.config_name} [key=value ...] [--multirun] [--config-dir FOLDER]

      Config groups (group=option):
      $APP_CONFIG_GROUPS
      Settings (key=value; hydra.run.dir=FOLDER says where to write). ??? is not set: a run asks for such a key,
      unless it has a default that depends on other settings, as the model's depend on the features.
      $CONFIG
