# One table that stacks the frames of many recordings, as `artnorm export` writes. The root is that file.
kind: table
root: ???
columns: { speaker: null, item: null, group: null, utterance: null } # those whose titles do not show what they are
speaker: null # whose it all is, if no column says
read: { markers: null, rate: null, unit: null, axes: null, bite_plate: null }
channel: null # the audio's, counted from 1; one for all, or such as { S01: 2 }
audio_offset: null # seconds to add to the tracks' times; one for all, or such as { S01: 0.3 }
clean: { max_gap: null, lowpass: null, rate: null }
common_names: false
select: {}
