name: classical
steps: 100
