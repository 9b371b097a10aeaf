# Speakers of several corpora, under the common marker names. Each part names a data config, and replaces its keys:
#   parts:
#     mocha: { config: mocha_timit, root: corpora/mocha }
#     xrmb: { config: xrmb, root: corpora/xrmb, select: { speaker: JW11 }, common_names: { T3: TR } }
kind: combined
parts: ???
shared_items: false # true if equal items of different parts are the same words
select: {}
