# The Wisconsin X-ray Microbeam corpus: JWnn/tpNNN.txy with its audio, and TextGrids in any folder of the speaker's name.
kind: files
root: ???
tracks: "*tp[0-9]*.txy"
exclude: []
name: (?P<speaker>(?i:JW)\d+)/(?i:tp)(?P<number>\d{3})(?:_(?P<repeat>\w+))?
audio: "{folder}/{stem}.wav"
labels: ["{folder}/{stem}.TextGrid", "*{speaker}/{stem}.TextGrid"]
palate: "{folder}/PAL.DAT"
item: "{task}"
tags:
  task: "tp{number}"
  style: # model-labelled; docs/corpora.md says how
    from: number
    words: >-
      001 002 004 005 006 008 009 018 021 022 023 025 027 028 032 033 035 037 041 044
      047 049 052 054 058 061 062 065 066 070 073 076 083 087 089 090 091 095 099 100
    sentences: >-
      007 010 011 012 017 019 020 024 026 029 030 031 034 036 038 039 040 042 043 045 046 048 050 053 055 056 057
      059 060 063 064 067 068 069 071 074 075 077 078 079 080 081 082 084 085 086 092 093 094 096 097 098 101
    else: other
  sex: # from the corpus's handbook (Westbury 1994), as tabulated in rsprouse/xray_microbeam_database
    from: speaker
    F: >-
      JW05 JW09 JW13 JW14 JW16 JW20 JW21 JW23 JW25 JW26 JW27 JW29 JW30 JW31 JW33 JW34 JW35 JW36 JW37 JW39
      JW46 JW48 JW49 JW502 JW52 JW54 JW56 JW60 JW62
    M: >-
      JW06 JW07 JW08 JW11 JW12 JW15 JW18 JW19 JW24 JW28 JW32 JW40 JW41 JW42 JW43 JW44 JW45 JW51 JW53 JW55
      JW57 JW58 JW59 JW61 JW63
channel: null # the audio's, counted from 1; one for all, or such as { S01: 2 }
audio_offset: null # seconds to add to the tracks' times; one for all, or such as { S01: 0.3 }
clean: { max_gap: 0.05, lowpass: null, rate: null }
common_names: false
select: {}
