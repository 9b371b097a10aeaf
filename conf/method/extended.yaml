name: extended
steps: 100
