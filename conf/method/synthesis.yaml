name: synthesis
