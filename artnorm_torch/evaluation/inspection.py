"""What a corpus holds, and what is wrong with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from artnorm_torch.checks import placement
from artnorm_torch.checks.mistracks import find_mistracks
from artnorm_torch.checks.rules import find_problems, head_sensors
from artnorm_torch.checks.speech import Problem, Speech
from artnorm_torch.data.corpus import Corpus, Entry, Utterance, entry_name, fault_line
from artnorm_torch.data.markers import articulators, common_name
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError
from artnorm_torch.features.takes import read_take

LENGTH_TOLERANCE = 0.1  # seconds between the ends of the audio and the track
MUCH_MISSING = 0.2  # of a marker's frames
SHORTEST_JUDGED = 1.0  # seconds: in less, a sensor's median shows the sounds more than its placement
FRAMES_KEPT = 5000  # a speaker, for the plot


@dataclass(frozen=True)
class Mouth:
    """A sample of a speaker's `positions` (T, P, 2), without mistracks, and the `palate`."""

    markers: tuple[str, ...]
    positions: Tensor
    palate: Tensor | None


@dataclass
class Inspection:
    """Rows for tables of the speakers, their markers and their utterances; the problems; and what to plot."""

    speakers: list[dict[str, Any]] = field(default_factory=list)
    markers: list[dict[str, Any]] = field(default_factory=list)
    utterances: list[dict[str, Any]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    mouths: dict[str, Mouth] = field(default_factory=dict)

    def shared_items(self) -> pd.DataFrame:
        """How many items each two speakers have both said."""
        table = pd.DataFrame(self.utterances)
        said = pd.crosstab(table["speaker"], table["item"]).clip(upper=1).loc[list(self.mouths)]
        return (said @ said.T).rename_axis(index=None, columns=None)


def inspect_corpus(corpus: Corpus) -> Inspection:
    """Read every utterance, a speaker at a time. One that cannot be read is a problem, unless none can."""
    found = Inspection()
    layouts = {}
    speakers = []
    for speaker, facts in corpus.speakers.items():
        tracks = {}
        takes = []
        renamed = ""
        for entry in (entry for entry in corpus.entries if entry.speaker == speaker):
            try:
                utterance = entry.read()
            except (InputError, OSError) as error:
                found.problems.append(Problem(speaker, "unreadable", fault_line(entry, error)))
                continue
            if utterance.label_fault:
                found.problems.append(Problem(speaker, "unreadable labels", utterance.label_fault))
            tracks[entry] = utterance.track
            takes.append(read_take(utterance, entry_name(entry)))
            renamed = renamed or (utterance.tags or {}).get("renamed", "")
            found.utterances.append(_describe(entry, utterance))
        if tracks:
            layouts[speaker] = _inspect_speaker(found, speaker, facts.sex, facts.palate, tracks, renamed)
            speakers.append(Speech(speaker, takes, facts.palate))
    if not found.utterances:
        others = f" (and {len(found.problems) - 1} more cannot be read)" if len(found.problems) > 1 else ""
        raise InputError(found.problems[0].detail + others)
    fatal = find_problems(speakers)
    explained = {problem.speaker for problem in fatal if problem.kind in ("wrong unit", "swapped channels")}
    rest = {speaker: layout for speaker, layout in layouts.items() if speaker not in explained}
    found.problems = [*fatal, *found.problems, *(Problem(*fault) for fault in placement.unlike_others(rest))]
    on_head = head_sensors(speakers)
    for row in found.markers:
        row["reference"] |= row["marker"] in on_head
    found.problems += _audio_problems(found.utterances)
    return found


def tongue_spacing(layout: pd.Series) -> str:
    """The tongue's sensors from front to back, with the millimetres between them: "TT 18 TM 17 TR"."""
    names = [name for name in layout.index if common_name(name) in ("TT", "TM", "T3", "TR")]
    names.sort(key=lambda name: -layout[name].real)
    return " ".join([*names[:1], *(f"{abs(layout[a] - layout[b]):.0f} {b}" for a, b in pairwise(names))])


def describe_pairing(corpus: Corpus) -> list[str]:
    """A line for each speaker whose markers were given their common names: how, and the tongue sensors' spacing."""
    lines = []
    for speaker in corpus.speakers:
        utterance = corpus.select(speaker=speaker)[0]
        if (renamed := (utterance.tags or {}).get("renamed")) is not None:
            spacing = tongue_spacing(_layout(utterance.track.positions, utterance.track.markers))
            lines.append(f"{speaker}: {renamed or 'names unchanged'}; tongue sensors, with mm between: {spacing}")
    return lines


def _describe(entry: Entry, utterance: Utterance) -> dict[str, Any]:
    track = utterance.track
    waveform = utterance.waveform
    return {
        "speaker": utterance.speaker,
        "item": utterance.item,
        "group": utterance.group,
        "source": entry_name(entry),
        "markers": " ".join(track.markers),
        "rate_hz": track.rate,
        "start_s": track.start,
        "track_s": track.duration,
        "audio_s": None if waveform is None else len(waveform) / (utterance.sample_rate or 1),
        "labels": len(utterance.labels or ()),
        "missing_percent": 100 * track.positions.isnan().any(-1).float().mean().item(),
    }


def _inspect_speaker(
    found: Inspection, speaker: str, sex: str | None, palate: Tensor | None, tracks: dict[Entry, Track], renamed: str
) -> pd.Series:
    """Adds the speaker's rows, problems and mouth to `found`, and returns the layout of the articulators."""
    counts = Counter(name for track in tracks.values() for name in track.markers)
    markers = tuple(counts)
    lengths = [len(track) for track in tracks.values()]
    positions = torch.cat([track.matched(markers).detach().to("cpu", torch.float32) for track in tracks.values()])
    missing = positions.isnan().any(-1)
    wild = find_mistracks(positions)
    layout = _layout(positions, markers)

    judged = {
        entry_name(entry): torch.view_as_complex(piece.nanmedian(0).values).numpy()
        for (entry, track), piece in zip(tracks.items(), positions.split(lengths), strict=True)
        if track.duration >= SHORTEST_JUDGED
    }
    faults = [("layout", detail) for detail in placement.out_of_order(layout)]
    if judged:
        slips = placement.slipped(pd.DataFrame.from_dict(judged, orient="index", columns=markers)[layout.index])
        for name, offsets in slips.dropna(how="all").iterrows():
            sizes = ", ".join(f"{marker} {offset:.0f} mm" for marker, offset in offsets.dropna().items())
            faults.append(("displaced sensor", f"{name}: {sizes} from the usual place"))
    for index, marker in enumerate(markers):
        share = missing[:, index].float().mean().item()
        count = int(wild[:, index].sum())
        forward, up = positions[:, index].nanmedian(0).values.tolist()
        row = {"forward_mm": forward, "up_mm": up, "missing_percent": 100 * share, "mistracked_frames": count}
        found.markers.append({"speaker": speaker, "marker": marker, "reference": not articulators([marker]), **row})
        if counts[marker] < len(tracks):
            faults.append(
                ("missing data", f"{marker} is absent from {len(tracks) - counts[marker]} of {len(tracks)} utterances")
            )
        elif share > MUCH_MISSING:
            faults.append(("missing data", f"{marker} is missing in {share:.0%} of the frames"))
        if count and marker in layout:
            faults.append(("mistracks", f"{marker} is far out of its range in {count} of {len(positions)} frames"))
    found.problems += [Problem(speaker, *fault) for fault in faults]

    rates = sorted({round(track.rate, 1) for track in tracks.values()})
    found.speakers.append(
        {
            "speaker": speaker,
            "sex": sex or "",
            "utterances": len(tracks),
            "items": len({entry.item for entry in tracks}),
            "seconds": sum(track.duration for track in tracks.values()),
            "rate_hz": f"{rates[0]:g}" if len(rates) == 1 else f"{rates[0]:g} to {rates[-1]:g}",
            "with_audio": sum(row["audio_s"] is not None for row in found.utterances[-len(tracks) :]),
            "missing_percent": 100 * missing.float().mean().item(),
            "markers": " ".join(markers),
            "tongue_spacing_mm": tongue_spacing(layout),
            "renamed": renamed,
        }
    )
    tame = positions.masked_fill(wild[..., None], torch.nan)
    found.mouths[speaker] = Mouth(markers, tame[:: len(tame) // FRAMES_KEPT + 1].clone(), palate)
    return layout


def _layout(positions: Tensor, markers: Sequence[str]) -> pd.Series:
    """The articulators' median places, as `placement` takes them."""
    places = torch.view_as_complex(positions.detach().cpu().double().nanmedian(0).values.contiguous())
    return pd.Series(places.numpy(), markers)[list(articulators(markers))].dropna()


def _audio_problems(utterances: list[dict[str, Any]]) -> Iterator[Problem]:
    with_audio = {row["speaker"] for row in utterances if row["audio_s"] is not None}
    for row in utterances:
        end = row["start_s"] + row["track_s"]
        if row["audio_s"] is None:
            if row["speaker"] in with_audio:
                yield Problem(row["speaker"], "no audio", row["source"])
        elif abs(row["audio_s"] - end) > LENGTH_TOLERANCE:
            detail = f"{row['source']}: the audio ends at {row['audio_s']:.2f} s, but the track at {end:.2f} s"
            yield Problem(row["speaker"], "lengths disagree", detail)
