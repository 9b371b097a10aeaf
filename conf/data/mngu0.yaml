# mngu0: the EST tracks of its "basic" EMA package, with audio and labels in any folders.
kind: files
root: ???
tracks: "*mngu0_s1_[0-9]*.ema"
exclude: ["*_norm_*"]
name: (?P<speaker>mngu0_s1)_(?P<sentence>\d+[a-z]?)
audio: ["{folder}/{stem}.wav", "*/{stem}.wav"]
labels: ["{folder}/{stem}.lab", "*/{stem}.lab"]
item: "{sentence}"
speakers:
  mngu0_s1: { sex: M }
channel: null # the audio's, counted from 1; one for all, or such as { S01: 2 }
audio_offset: null # seconds to add to the tracks' times; one for all, or such as { S01: 0.3 }
clean: { max_gap: 0.05, lowpass: null, rate: null }
common_names: { T3: TR } # it has one speaker, so it is only normalized to other corpora; T3 is its rearmost sensor
select: {}
