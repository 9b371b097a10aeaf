name: synthesis
steps: 100
neighbours: null # all units
max_units: 2000
seed: 0
