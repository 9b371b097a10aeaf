# Needs the "ssl" extra. Any wav2vec2-like model will do, by its Hugging Face name or its folder.
name: facebook/wav2vec2-base-960h
layer: 4 # or a list, such as [3,4,5]
