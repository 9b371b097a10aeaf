# Score methods on every ordered pair of speakers, on groups that they were not fitted on.
defaults:
  - compare_schema
  - common
  - data: simulated
  - _self_
  - experiment: null

hydra:
  callbacks:
    plots:
      _target_: artnorm_torch.cli.sweeps.PlotSweep
