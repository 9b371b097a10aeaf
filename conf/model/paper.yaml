# The paper's model: hard cells over the features as they are, with no penalty and nothing left out.
kind: hard
scaling: shared
outlier_distance: 1000
ridge: 0
invariance: {}
