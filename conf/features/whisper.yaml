# Needs the "ssl" extra. openai/whisper-base and openai/whisper-tiny are faster, and a little less accurate.
name: openai/whisper-small
layer: null # the middle one; or a number, or a list such as [4,6]
