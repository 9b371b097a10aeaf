name: joint
steps: 100
acoustic_weight: 0.25
ridge: null # chosen by cross-validation
max_units: 2000
seed: 0
