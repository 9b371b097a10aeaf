# STEM-E2VA: Mandarin EMA with audio. Copy this file for any corpus of plain matrices.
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
  columns: { UL: [0, 2], LL: [6, 8], TR: [24, 26], TM: [30, 32], TT: [36, 38] }
speakers:
  DPM: { sex: M }
select: {}
