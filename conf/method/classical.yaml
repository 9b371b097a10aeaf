name: classical
steps: 60
