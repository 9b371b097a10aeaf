name: synthesis
steps: 60
neighbours: null # all units
max_units: 2000
seed: 0
