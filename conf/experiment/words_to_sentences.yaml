# @package _global_
# artnorm compare: fit on XRMB's isolated words, and score on its sentences.
defaults:
  - override /data: xrmb

folds: 1
train: { style: words }
test: { style: sentences }
