# @package _global_
# Refit on one speaker's filtered and distorted audio, and compare the paths. Give a corpus too.
microphones: true
