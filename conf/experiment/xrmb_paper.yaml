# @package _global_
# The second experiment of Felps, Aryal and Gutierrez-Osuna: ten XRMB speakers, so 90 pairs, trained on one set of 18
# words and tested on the other.
defaults:
  - override /data: xrmb_words

methods: [shift, zscore, classical, extended, synthesis]
data:
  select:
    speaker: [JW11, JW12, JW14, JW26, JW35, JW39, JW40, JW53, JW54, JW59]
