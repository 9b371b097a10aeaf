"""What the views of one utterance share: its tracks, lined up, and the stretch of time that is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from artnorm_torch.data.corpus import Label, Utterance
from artnorm_torch.data.markers import articulators, common_name
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

LONGEST_SECONDS = 10.0  # that are shown unless an end is given
SAME_FRAME_MM = 12.0  # tracks that lie further apart are in different mouths, and one is shifted onto the other
COLORS = ("0.15", "tab:orange", "tab:blue", "tab:green", "tab:purple")


@dataclass(frozen=True)
class Scene:
    """An `utterance` from `start` to `end`, in seconds, with the `tracks` to draw, each under its legend."""

    utterance: Utterance
    tracks: dict[str, Track]
    start: float
    end: float

    @classmethod
    def of(
        cls,
        utterance: Utterance | Track,
        overlays: Mapping[str, Track] | None,
        name: str,
        start: float | None,
        end: float | None,
    ) -> "Scene":
        """The arguments are those of `plot_utterance`."""
        if isinstance(utterance, Track):
            utterance = Utterance("", "", utterance)
        own = _articulators(utterance.track)
        tracks = {name: own}
        for legend, track in (overlays or {}).items():
            overlay, was_shifted = _lined_up(_articulators(track), own)
            tracks[f"{legend}, shifted" if was_shifted else legend] = overlay
        start = own.start if start is None else start
        last = own.start + own.duration
        end = min(last, start + LONGEST_SECONDS) if end is None else min(last, end)
        if not max(start, own.start) < end:
            raise InputError(
                f"nothing lies between start={start:g} and that end: the track spans {own.start:g} to {last:g} s"
            )
        return cls(utterance, tracks, start, end)

    @property
    def title(self) -> str:
        speaker = self.utterance.speaker
        item = self.utterance.item
        return (
            speaker if item in speaker else f"{speaker}: {item}".removeprefix(": ")
        )  # a loose file is its own speaker

    @property
    def tiers(self) -> Mapping[str, Sequence[Label]]:
        """The labels that lie in view, by tier."""
        tiers = self.utterance.tiers or {"labels": self.utterance.labels or ()}
        shown = {
            name: [label for label in labels if label.end > self.start and label.start < self.end]
            for name, labels in tiers.items()
        }
        return {name: labels for name, labels in shown.items() if labels}


def _articulators(track: Track) -> Track:
    """Without head references, if it has any other marker, and on the CPU."""
    track = track.select(articulators(track.markers) or track.markers)
    return replace(track, positions=track.positions.detach().cpu().float())


def _lined_up(overlay: Track, own: Track) -> tuple[Track, bool]:
    """`overlay` with the marker names of `own`, and whether its markers had to be shifted onto those."""
    names = {common_name(name): name for name in own.markers if name not in overlay.markers}
    overlay = replace(overlay, markers=tuple(names.pop(common_name(name), name) for name in overlay.markers))
    offsets = own.matched(overlay.markers).nanmedian(0).values - overlay.positions.nanmedian(0).values
    if not offsets.norm(dim=1).nanmean() > SAME_FRAME_MM:
        return overlay, False
    offsets = torch.where(offsets.isnan(), offsets.nanmean(0), offsets)
    return replace(overlay, positions=overlay.positions + offsets), True
