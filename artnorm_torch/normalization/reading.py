"""Reading the speakers of a fit, and checking their data."""

from collections.abc import Collection, Mapping, Sequence

from artnorm_torch.checks.rules import check_speakers, head_sensors
from artnorm_torch.checks.speech import Speech
from artnorm_torch.data.corpus import Corpus, Entry, entry_name
from artnorm_torch.data.splits import hold_out
from artnorm_torch.errors import InputError
from artnorm_torch.features.takes import Take, read_take
from artnorm_torch.normalization.frames import Frames


def read_speakers(
    corpus: Corpus, speakers: Sequence[str], holdout: float, check: bool, known: Frames | None = None
) -> tuple[dict[str, Frames], dict[str, Frames]]:
    """By speaker, the frames to train on, and those of the last `holdout` share of the groups. With 0, none are.

    Args:
        check: refuse data that cannot be right, and leave out sensors on the head.
        known: frames that the checks compare these speakers with.
    """
    corpus = corpus.select(speaker=speakers)
    parts = hold_out(corpus, holdout) if holdout else [corpus]
    for speaker in speakers:
        if any(speaker not in part.speakers for part in parts):
            raise InputError(
                f"holdout={holdout} keeps the groups from {parts[1].groups[0]} on for validation, and {speaker} needs "
                "utterances both before and among them"
            )
    takes = read_takes(corpus.entries)
    unused = check_takes(corpus, takes, known) if check else ()

    def joined(part: Corpus, speaker: str, training: Frames | None = None) -> Frames:
        own = [takes[entry] for entry in part.entries if entry.speaker == speaker]
        return Frames.join(speaker, own, training, palate_trace=corpus.speakers[speaker].palate, without=unused)

    training = {speaker: joined(parts[0], speaker) for speaker in speakers}
    held_out = {speaker: joined(parts[1], speaker, training[speaker]) for speaker in speakers} if holdout else {}
    return training, held_out


def read_takes(entries: Sequence[Entry]) -> dict[Entry, Take]:
    """Read each utterance's positions and MFCCs."""
    return {entry: read_take(entry.read(), entry_name(entry)) for entry in entries}


def check_takes(corpus: Corpus, takes: Mapping[Entry, Take], known: Frames | None = None) -> Collection[str]:
    """Refuse `takes` of the corpus that cannot be right. Returns the markers that are on the head."""
    own: dict[str, list[Take]] = {}
    for entry, take in takes.items():
        own.setdefault(entry.speaker, []).append(take)
    speakers = [Speech(name, own[name], corpus.speakers[name].palate) for name in own]
    other = known.as_speech() if known else None
    check_speakers(speakers, other)
    return head_sensors([other, *speakers] if other else speakers)
