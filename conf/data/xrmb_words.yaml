# The words of XRMB's tasks tp013 (CVC) and tp016 (VCV), in the sets A and B of Felps, Aryal and Gutierrez-Osuna.
config: xrmb
root: ???
tracks: "*tp01[36]*.txy"
cut: word
item: "{word}"
group: "{set}"
tags:
  set:
    from: word
    A: side seed sued sid surd sud sowd sayed uhka uhma uhta uhza uhcha uhba uhla uhga uhpa uhja
    B: sewed sod sawed sad said soid sood uhfa uhra uhzha uhva uhha uhsha uhya uhwa uhna uhda uhsa
    else: neither
clean: { max_gap: 0.05, lowpass: null, rate: null }
select:
  group: [A, B]
