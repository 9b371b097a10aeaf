# The Haskins Production Rate Comparison corpus: MVIEW files, which hold their audio and labels.
kind: files
root: ???
tracks: "*_B[0-9]*_S[0-9]*_R[0-9]*.mat"
exclude: []
name: (?P<speaker>(?P<sex>[FM])\d+)_(?P<block>B\d+)_(?P<sentence>S\d+)_(?P<repeat>R\d+)_(?P<pace>[NF])
item: "{block}_{sentence}_{pace}"
group: "{block}_{sentence}"
channel: null # the audio's, counted from 1; one for all, or such as { S01: 2 }
audio_offset: null # seconds to add to the tracks' times; one for all, or such as { S01: 0.3 }
clean: { max_gap: 0.05, lowpass: null, rate: null }
common_names: false
select: {}
