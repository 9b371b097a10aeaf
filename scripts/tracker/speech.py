"""The speech that the built-in tracker learns from: AN4, and nonsense words in two synthetic voices.

AN4's letters and digits lack several phones and most sequences of them. The voices are Piper's, trained on
public-domain recordings, and are given phones directly.
"""

import json
import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.data.files.audio import read_audio, resample_audio

RATE = 16000
VOICES = ("en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", "en/en_US/john/medium/en_US-john-medium.onnx")
VOICES_COMMIT = "787e2bde51f316fdd6727dbe37b765f37c766413"

# fmt: off
IPA = {
    "AA": "ɑː", "AE": "æ", "AH": "ʌ", "AO": "ɔː", "AW": "aʊ", "AX": "ə", "AY": "aɪ", "EH": "ɛ", "ER": "ɜː", "EY": "eɪ",
    "IH": "ɪ", "IY": "iː", "OW": "oʊ", "OY": "ɔɪ", "UH": "ʊ", "UW": "uː", "CH": "tʃ", "DH": "ð", "G": "ɡ", "HH": "h",
    "JH": "dʒ", "NG": "ŋ", "R": "ɹ", "SH": "ʃ", "TH": "θ", "Y": "j", "ZH": "ʒ",
}  # any other phone is its own letter
ONSETS = [
    "B", "B", "CH", "D", "D", "DH", "F", "G", "G", "HH", "HH", "JH", "K", "K", "L", "L", "M", "M", "N", "N", "P", "P",
    "R", "S", "SH", "SH", "T", "T", "TH", "V", "W", "W", "Y", "Y", "Z", "ZH", "K W", "G W", "T W", "S W", "D W", "HH W",
    "K Y", "M Y", "B Y", "P Y", "N Y", "F Y", "S T", "S K", "S P", "B L", "K L", "F L", "T R", "G R", "P R", "SH R",
]
CODAS = ["N", "N", "N", "NG", "NG", "NG", "M", "L", "R", "T", "D", "K", "G", "P", "S", "Z", "SH", "F", "V", "CH", "T S"]
SHORT_VOWELS = ["AE", "AH", "EH", "IH", "UH"]  # an English word does not end on one
VOWELS = [*SHORT_VOWELS, "AA", "AA", "AO", "AW", "AY", "ER", "EY", "IY", "IY", "OW", "OY", "UW", "UW"]
WEAK_VOWELS = ["AX", "AX", "IH"]
# fmt: on


class Recording(NamedTuple):
    """A `waveform` (samples,) at 16 kHz, and for each of its `words` the pronunciations that it may have, as phones."""

    waveform: Tensor
    words: list[list[list[str]]]


def read_an4(root: Path) -> list[Recording]:
    """The training half of AN4, in the layout of github.com/cmusphinx/an4."""
    lexicon = defaultdict(list)
    for line in (root / "etc/an4.dic").read_text().splitlines():
        word, *phones = line.split()
        lexicon[word.partition("(")[0]].append(phones)
    lexicon["A"] = [["EY"]]  # it is always the letter
    names = (root / "etc/an4_train.fileids").read_text().split()
    transcripts = (root / "etc/an4_train.transcription").read_text().splitlines()
    recordings = []
    for name, transcript in zip(names, transcripts, strict=True):
        waveform = resample_audio(*read_audio(next((root / "wav").glob(f"{name}.*"))), RATE)
        words = transcript.split()[1:-2]  # between <s> and </s>, which the file's name follows
        recordings.append(Recording(waveform, [lexicon[word] for word in words]))
    return recordings


def synthesize(count: int) -> list[Recording]:
    """`count` nonsense sentences in each voice."""
    import onnxruntime
    from huggingface_hub import hf_hub_download

    onnxruntime.set_seed(0)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    generator = random.Random(0)
    recordings = []
    for voice in VOICES:
        model = hf_hub_download("rhasspy/piper-voices", voice, revision=VOICES_COMMIT)
        settings = hf_hub_download("rhasspy/piper-voices", f"{voice}.json", revision=VOICES_COMMIT)
        config = json.loads(Path(settings).read_text("utf-8"))
        session = onnxruntime.InferenceSession(model, options)
        for _ in range(count):
            phones, spellings = zip(*(nonsense_word(generator) for _ in range(generator.randint(4, 9))), strict=True)
            symbols = "_".join(f"^{' '.join(spellings)}.$")  # Piper puts a blank between any two
            ids = [number for symbol in symbols for number in config["phoneme_id_map"][symbol]]
            scales = np.array([0.667, generator.uniform(0.8, 1.25), 0.8], "float32")  # noise, slowness, its noise
            audio = session.run(None, {"input": [ids], "input_lengths": [len(ids)], "scales": scales})[0]
            waveform = resample_audio(torch.tensor(audio).flatten(), config["audio"]["sample_rate"], RATE)
            recordings.append(Recording(waveform, [[word] for word in phones]))
    return recordings


def nonsense_word(generator: random.Random) -> tuple[list[str], str]:
    """A word of one or two syllables: its phones, and its spelling in IPA."""
    syllables = generator.randint(1, 2)
    stressed = generator.randrange(syllables)
    phones = []
    spelling = ""
    for syllable in range(syllables):
        onset = generator.choice(ONSETS).split()
        vowel = generator.choice(VOWELS if syllable == stressed or generator.random() < 0.5 else WEAK_VOWELS)
        last = syllable == syllables - 1
        closed = generator.random() < (0.5 if last else 0.15) or (last and vowel in SHORT_VOWELS)
        coda = generator.choice(CODAS).split() if closed else []
        phones += [*onset, vowel, *coda]
        spelling += _ipa(onset) + ("ˈ" if syllable == stressed else "") + _ipa([vowel, *coda])
    return phones, spelling


def _ipa(phones: list[str]) -> str:
    return "".join(IPA.get(phone, phone.lower()) for phone in phones)
