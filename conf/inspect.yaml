defaults:
  - common
  - data: null
  - _self_

input: null # a track file, a folder, a pattern or a list of them, in place of data=
speaker: null # treat those files as this one speaker's; by default each has its own row and panel
# What the files do not say themselves; see read_track.
read: { markers: null, rate: null, unit: null, axes: null, bite_plate: null }
common_names: false # true gives the markers their common names
palate: { file: null, unit: null, axes: null, channel: null } # XRMB's and MOCHA's are found beside the track
