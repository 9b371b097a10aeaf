# Any recordings, listed in a CSV file with the columns speaker, item and track. The root is that file.
kind: manifest
root: ???
read: { markers: null, rate: null, unit: null, axes: null, bite_plate: null }
clean: { max_gap: 0.05, lowpass: null, rate: null }
common_names: false
select: {}
