# MOCHA-TIMIT: fsew0_001.ema with its .wav and .lab, in any folders.
kind: files
root: ???
tracks: "*_[0-9][0-9][0-9].ema"
exclude: []
name: (?P<speaker>(?P<sex>[fm])[a-z]{3}\d)_(?P<sentence>\d+)
audio: ["{folder}/{stem}.wav", "*/{stem}.wav"]
labels: ["{folder}/{stem}.lab", "*/{stem}.lab"]
palate: ["{folder}/{speaker}_pal.dat", "{speaker}_pal.dat", "*/{speaker}_pal.dat"]
item: "{sentence}"
channel: null # the audio's, counted from 1; one for all, or such as { S01: 2 }
audio_offset: null # seconds to add to the tracks' times; one for all, or such as { S01: 0.3 }
clean: { max_gap: 0.05, lowpass: null, rate: null }
common_names: false
select: {}
