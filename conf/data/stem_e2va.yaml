# STEM-E2VA: Mandarin EMA with audio, as WAV or FLAC. Copy this file for any corpus of plain matrices.
kind: files
root: ???
tracks: matfiles/*.mat
audio: ["wavfiles/{stem}.wav", "wavfiles/{stem}.flac"]
name: (?P<speaker>[A-Z]{3})(?P<sex>[FM])?(?P<emotion>[A-Z]{2})(?P<sentence>\d+)
item: "{emotion}{sentence}"
group: "{sentence}"
read:
  rate: 250
  unit: mm
  # Each marker's forward and up columns, counted from 1.
  markers: { UL: [1, 3], LL: [7, 9], TR: [25, 27], TM: [31, 33], TT: [37, 39] }
speakers:
  DPM: { sex: M }
channel: null # the audio's, counted from 1; one for all, or such as { S01: 2 }
audio_offset: null # seconds to add to the tracks' times; one for all, or such as { S01: 0.3 }
clean: { max_gap: null, lowpass: null, rate: null }
common_names: false
select: {}
