# @package _global_
# artnorm compare: plot the error against the seconds of training speech.
methods: [shift, zscore, extended, anatomical, joint]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seconds: 5,10,20,40,80,null
