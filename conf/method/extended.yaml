name: extended
steps: 60
