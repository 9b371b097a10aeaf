name: mfcc
layer: null
