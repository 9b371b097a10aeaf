# @package _global_
# artnorm compare: sweep the weight of joint's two losses, and plot the front beside the paper's methods.
methods: [classical, extended, synthesis, anatomical, joint]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      options.acoustic_weight: 0,0.1,0.25,0.5,0.75,1
