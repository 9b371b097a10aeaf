# A lab's own Carstens folders: SPEAKER/0001.pos or SPEAKER/pos/0001.pos. Copy this file, and fill in the channels.
kind: files
root: ???
tracks: "*.pos"
exclude: ["*rawpos/*"] # positions before head correction
name: (?P<speaker>[^/]+?)(?:/(?i:pos))?/(?P<sweep>[^/]+)
audio: ["{folder}/{stem}.wav", "wav/{stem}.wav", "{speaker}/wav/{stem}.wav", "*/{speaker}/wav/{stem}.wav"]
labels: ["{folder}/{stem}.TextGrid", "{speaker}/*/{stem}.TextGrid"]
# What each sweep says. Sweeps that the list leaves out, such as the bite plate's, are not in the corpus.
# Without a list, no sweep is paired with another speaker's.
prompts: ["{speaker}/prompts.csv", "{speaker}/prompts.tsv", "{speaker}/prompts.xlsx", "{speaker}/prompts.txt",
  prompts.csv, prompts.tsv, prompts.xlsx, prompts.txt]
item: "{prompt}"
# The channels: such as { TT: 7, TM: 6, TR: 5, UL: 8, LL: 9, JAW: 4 }, or a file such as "{speaker}/channels.csv".
# AG500 files need axes too, such as [-y, z].
read: { markers: null, rate: null, unit: null, axes: null, bite_plate: null }
# Such as { file: "{folder}/0002.pos", channel: 7 }, for a sensor drawn along the palate.
palate: null
# What differs for a speaker: such as S01: { sex: F, markers: { TT: 5, TM: 6, TR: 7, UL: 8, LL: 9, JAW: 4 } }
speakers: {}
channel: null # the audio's, counted from 1; one for all, or such as { S01: 2 }
audio_offset: null # seconds to add to the tracks' times; one for all, or such as { S01: 0.3 }
clean: { max_gap: 0.05, lowpass: null, rate: null }
common_names: false
select: {}
