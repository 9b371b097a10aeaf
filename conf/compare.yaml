# Score methods on every ordered pair of speakers, on groups that they were not fitted on.
defaults:
  - common
  - data: simulated
  - _self_
  - experiment: null

methods: null # all that the data allow, of [constant, shift, zscore, classical, extended, synthesis, kinematic, joint]
folds: 2 # 1 for a train and a test that share no group
train: {} # narrow the training part by tag, such as +train.emotion=NE
test: {}
seconds: null # fit on only about this much of each speaker
shared_text: true # false gives source and target different halves of the training groups
options: # of the methods; add others as +options.key=value
  acoustic_weight: 0.25

hydra:
  callbacks:
    plots:
      _target_: artnorm_torch.cli.sweeps.PlotSweep
