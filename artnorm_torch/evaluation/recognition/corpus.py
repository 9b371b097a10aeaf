"""Transcribed speech and its lexicon, from a manifest or in AN4's layout, split by speaker."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from artnorm_torch.data.corpora.audio_lists import Segment, list_segments
from artnorm_torch.data.files.disk import expanded, naming
from artnorm_torch.data.files.records import read_records
from artnorm_torch.data.files.text import read_text
from artnorm_torch.errors import InputError
from artnorm_torch.evaluation.recognition.decoding import BLANK

HELD_OUT = 9  # one speaker in so many
PUNCTUATION = '.,;:!?"“”()'
UNKNOWN_SHOWN = 10
Lexicon = dict[str, list[list[str]]]


class Transcribed(NamedTuple):
    """One utterance."""

    segment: Segment
    speaker: str
    words: list[str]


@dataclass
class TranscribedCorpus:
    """Three sets of speakers, and for each of their words its pronunciations, as class numbers.

    Attributes:
        validation: speakers held out of the training part, by which recognizers stop.
        classes: the phones, and CTC's blank.
    """

    training: list[Transcribed]
    validation: list[Transcribed]
    test: list[Transcribed]
    lexicon: dict[str, list[list[int]]]
    classes: int

    def phones(self, utterance: Transcribed) -> list[int]:
        """Each word's first pronunciation, end to end."""
        return [phone for word in utterance.words for phone in self.lexicon[word][0]]


def read_corpus(
    source: str | Path, lexicon: str | Path | None = None, test: str | Path | None = None, channel: int | None = None
) -> TranscribedCorpus:
    """Read AN4's folder, or a manifest with the columns audio, speaker and text.

    Args:
        lexicon: a file of words, each followed by its phones. AN4 has its own.
        test: a manifest of other speakers. Without it, one speaker in nine is kept for the test.
        channel: of a manifest's audio, counted from 1, where a row does not give its own.
    """
    source = expanded(source)
    if source.is_dir():
        utterances = _read_an4(source, "train")
        tested = _read_manifest(test, channel) if test else _read_an4(source, "test")
        # The first of AN4's two pronunciations of A is the article's, but it is always the letter.
        words = read_lexicon(lexicon) if lexicon else read_lexicon(source / "etc/an4.dic") | {"a": [["EY"]]}
    elif lexicon is None:
        raise InputError("a manifest needs a lexicon: give benchmark.lexicon=FILE")
    else:
        utterances = _read_manifest(source, channel)
        utterances, tested = (utterances, _read_manifest(test, channel)) if test else _hold_out(utterances)
        words = read_lexicon(lexicon)

    shared = {each.speaker for each in utterances} & {each.speaker for each in tested}
    if shared:
        raise InputError(f"{min(shared)} speaks in both the training part and the test")
    said = sorted({word for each in (*utterances, *tested) for word in each.words})
    unknown = [word for word in said if word not in words]
    if unknown:
        raise InputError(f"the lexicon lacks {len(unknown)} of the words, such as {', '.join(unknown[:UNKNOWN_SHOWN])}")
    phones = sorted({phone for word in said for spelling in words[word] for phone in spelling})
    numbers = {phone: number for number, phone in enumerate(phones, BLANK + 1)}
    numbered = {word: [[numbers[phone] for phone in spelling] for spelling in words[word]] for word in said}
    return TranscribedCorpus(*_hold_out(utterances), tested, numbered, len(phones) + 1)


def read_lexicon(path: str | Path) -> Lexicon:
    """Each word's pronunciations, from a dictionary as CMU, Kaldi or the Montreal Forced Aligner write it."""
    lexicon: Lexicon = {}
    with naming(path) as path:
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if line.strip() and not line.startswith((";;;", "#")):
                word, *cells = line.partition(" #")[0].split()
                phones = [cell for cell in cells if not re.fullmatch(r"\d+\.\d+", cell)]  # those are probabilities
                if not phones:
                    raise InputError(f"line {number} must be a word and then its phones")
                lexicon.setdefault(re.sub(r"\(\d+\)$", "", word).casefold().strip(PUNCTUATION), []).append(phones)
    return lexicon


def _read_manifest(path: str | Path, channel: int | None) -> list[Transcribed]:
    with naming(path) as path:
        records = read_records(path, ["audio", "speaker", "prompt"], ["id", "span", "channel"], main="audio")
        segments = list_segments(path, channel)
        if len(segments) != len(records):
            raise InputError("it lists some audio twice")
        utterances = []
        for segment, (number, row) in zip(segments, records.items(), strict=True):
            words = _words(row["prompt"])
            if not words:
                raise InputError(f"line {number} has no words")
            utterances.append(Transcribed(segment, row["speaker"], words))
    return utterances


def _read_an4(root: Path, part: str) -> list[Transcribed]:
    """Each transcript ends with its file's name in brackets, and a file's folder is named for its speaker."""
    transcripts = root / f"etc/an4_{part}.transcription"
    if not transcripts.exists():
        raise InputError(f"{root} is not AN4, as it has no etc/{transcripts.name}; for another corpus, give a manifest")
    segments = {segment.audio.stem: segment for segment in list_segments(root / "wav")}
    utterances = []
    with naming(transcripts):
        for text, name in re.findall(r"^(.*)\((.*)\)\s*$", read_text(transcripts), re.MULTILINE):
            if name not in segments:
                raise InputError(f"{name} has no audio under {root / 'wav'}")
            utterances.append(Transcribed(segments[name], segments[name].audio.parent.name, _words(text)))
    return utterances


def _words(text: str) -> list[str]:
    words = (word.strip(PUNCTUATION) for word in text.casefold().split())
    return [word for word in words if word not in ("", "<s>", "</s>")]


def _hold_out(utterances: list[Transcribed]) -> tuple[list[Transcribed], list[Transcribed]]:
    """The utterances of most speakers, and those of the rest, who are spread evenly through the sorted names."""
    speakers = sorted({each.speaker for each in utterances})
    if len(speakers) < 2:
        raise InputError("there are too few speakers: training, validation and the test each need their own")
    held = set(speakers[min(HELD_OUT // 2, len(speakers) - 1) :: HELD_OUT])
    return [each for each in utterances if each.speaker not in held], [e for e in utterances if e.speaker in held]
