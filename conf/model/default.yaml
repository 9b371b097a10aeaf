# Arguments of Mimicri. null takes the default for the chosen features (docs/inversion.md).
dims: null # 12
cutoff_hz: null # 8
knee_hz: null
cells: null # a number, or auto
kind: null # hard, soft or linear
variances: null # fixed or learned
softness: null
scaling: null # each or shared
outlier_distance: null
ridge: null
invariance: null # weights of loudness, pitch, context and direction, such as {pitch:3}
start: null # solved or random
steps: null # of gradient descent, after the start
learning_rate: null
