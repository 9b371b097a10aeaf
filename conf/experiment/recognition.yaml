# @package _global_
# artnorm distill: train a small recognizer on filterbanks, the teacher, the student and their controls, and compare.
# Give benchmark.corpus too: AN4's folder, or a manifest with benchmark.lexicon.
recognition: true
