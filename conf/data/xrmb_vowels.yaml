# Vowel tokens of the Wisconsin X-ray Microbeam corpus, an archive a speaker. No audio.
kind: token_archives
root: ???
markers: [UL, LL, T1, T2, T3, T4, MNI]
rate: 100
common_names: false
select: {}
