# @package _global_
# From the closed-form solution, trains the whole codebook by gradient: centroids, means, slopes and variances.
model:
  variances: learned
  steps: 200
holdout: 0.33
