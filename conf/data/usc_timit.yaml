# USC-TIMIT's EMA: MVIEW files of five sentences each, which hold their audio.
kind: files
root: ???
tracks: "*usctimit_ema_*.mat"
exclude: []
name: usctimit_ema_(?P<speaker>(?P<sex>[fm])\d)_(?P<sentences>\d+_\d+)
labels: ["{folder}/{stem}.trans", "*/{stem}.trans"]
item: "{sentences}"
read: { axes: [x, y] }
clean: { max_gap: 0.05, lowpass: null, rate: null }
common_names: false
select: {}
