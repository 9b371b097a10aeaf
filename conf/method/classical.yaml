name: classical
