defaults:
  - common
  - data: null
  - _self_

normalizer: ??? # a saved normalizer or speaker space
inverse: false
input: null # a track file, a folder, a pattern or a list of them, in place of data=
speaker: null # whose those files are, if their paths do not show it; with data=, the one speaker to convert
any_speaker: false # true runs it on speakers that it was not fitted for
# What the files do not say themselves; see read_track.
read: { markers: null, rate: null, unit: null, axes: null, bite_plate: null }
common_names: false # true gives the markers their common names
format: csv # csv, npz, est or mview
output: null # a folder; by default the run's own
overwrite: false # true replaces earlier outputs; inputs are never replaced
