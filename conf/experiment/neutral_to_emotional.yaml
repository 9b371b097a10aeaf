# @package _global_
# artnorm compare: fit on STEM-E2VA's neutral speech, and score on other sentences in the six other emotions.
defaults:
  - override /data: stem_e2va

train: { emotion: NE }
test: { emotion: [MJ, IJ, MA, IA, MS, IS] }
