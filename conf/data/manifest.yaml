# Any recordings, listed in a table with the columns speaker, item and track. The root is that file.
kind: manifest
root: ???
read: { markers: null, rate: null, unit: null, axes: null, bite_plate: null }
channel: null # the audio's, counted from 1; one for all, or such as { S01: 2 }
audio_offset: null # seconds to add to the tracks' times; one for all, or such as { S01: 0.3 }
clean: { max_gap: 0.05, lowpass: null, rate: null }
common_names: false
select: {}
