# 20 cepstra of 40 mel bands. features.name=MODEL takes a pretrained speech model instead.
