# Simulated speakers, with audio computed from their articulation.
kind: simulated
speakers: 4
sentences: 24
seed: 0
select: {}
