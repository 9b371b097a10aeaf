# USC-TIMIT's EMA: MVIEW files of five sentences each, which hold their audio.
kind: files
root: ???
tracks: "*usctimit_ema_*.mat"
exclude: []
name: usctimit_ema_(?P<speaker>(?P<sex>[fm])\d)_(?P<sentences>\d+_\d+)
labels: ["{folder}/{stem}.trans", "*/{stem}.trans"]
item: "{sentences}"
read: { axes: [x, y] }
channel: null # the audio's, counted from 1; one for all, or such as { S01: 2 }
audio_offset: null # seconds to add to the tracks' times; one for all, or such as { S01: 0.3 }
clean: { max_gap: 0.05, lowpass: null, rate: null }
common_names: false
select: {}
