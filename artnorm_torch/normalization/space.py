"""Any number of speakers in one common space."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import torch
from torch import Tensor, nn

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.errors import InputError
from artnorm_torch.normalization.fitting import Fit, read_options
from artnorm_torch.normalization.frames import Frames, Span
from artnorm_torch.normalization.normalizer import Normalizer
from artnorm_torch.normalization.orientation import check_orientation
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.normalization.template import COMMON, pair_with_average

SPACE_METHODS = ("joint", "kinematic")
# A ridge trades noise for systematic differences between speakers, and removing those is what a space is for.
SPACE_DEFAULTS = {"movement": 1.0, "ridge_factor": 0.1}


class SpeakerSpace(nn.Module):
    """A normalizer for each speaker, into the space of their average, in millimetres. `fit_speaker_space` makes one.

    `space[speaker]` takes that speaker's own markers. A mixed batch has `space.markers`, which are everyone's.
    The average speaker's frames are kept (`positions`, `mfccs`, `spans`), for new speakers to be fitted to. What
    only one speaker said is kept as shuffled snippets without names.
    """

    positions: Tensor
    mfccs: Tensor

    def __init__(
        self,
        normalizers: Sequence[Normalizer],
        markers: Sequence[str],
        positions: Tensor,
        mfccs: Tensor,
        spans: Sequence[Sequence[Any]],
        options: dict[str, Any],
    ) -> None:
        super().__init__()
        self.normalizers = nn.ModuleList(normalizers)
        self.markers, self.spans, self.options = tuple(markers), tuple(Span(*span) for span in spans), options
        self.register_buffer("positions", positions)
        self.register_buffer("mfccs", mfccs)

    def arguments(self) -> dict[str, Any]:
        names = ("markers", "positions", "mfccs", "spans", "options")
        return {"normalizers": list(self.normalizers)} | {name: getattr(self, name) for name in names}

    @property
    def speakers(self) -> tuple[str, ...]:
        return tuple(str(normalizer.source) for normalizer in self.normalizers)

    def __getitem__(self, speaker: str) -> Normalizer:
        if speaker not in self.speakers:
            raise InputError(f"unknown speaker {speaker!r}; the space has {', '.join(self.speakers)}")
        normalizer = self.normalizers[self.speakers.index(speaker)]
        assert isinstance(normalizer, Normalizer)
        return normalizer

    def forward(self, positions: Tensor, speakers: Sequence[str]) -> Tensor:
        """Map `positions` (B, ..., len(markers), 2) of B named `speakers`. A marker that one lacks comes out NaN."""
        return self._each(positions, speakers, inverse=False)

    def inverse(self, positions: Tensor, speakers: Sequence[str]) -> Tensor:
        """From the common space back to each speaker's own."""
        return self._each(positions, speakers, inverse=True)

    @torch.inference_mode(False)
    def add(self, corpus: Corpus, speaker: str) -> Self:
        """Fit a new speaker to the stored average, on the markers that it has. Nobody else's map changes."""
        fit = self.prepare_newcomer(corpus, speaker)
        self.normalizers.append(fit.to(self.positions.device).run().to(self.positions.dtype))
        return self

    def prepare_newcomer(self, corpus: Corpus, speaker: str) -> Fit:
        """The fit that `add` runs."""
        if speaker in self.speakers:
            raise InputError(f"{speaker} is in the space already")
        positions = self.positions.cpu().float()
        clean = torch.zeros(positions.shape[:2], dtype=torch.bool)
        average = Frames(COMMON, self.markers, positions, self.mfccs.cpu().float(), self.spans, clean)
        method = self[self.speakers[0]].method
        return Fit(SpeakerPair(Frames.read(corpus, speaker), average), method, read_options(self.options))

    def _each(self, positions: Tensor, speakers: Sequence[str], inverse: bool) -> Tensor:
        if positions.ndim < 3 or len(positions) != len(speakers) or positions.shape[-2:] != (len(self.markers), 2):
            raise InputError(
                f"expected positions ({len(speakers)} speakers, ..., {len(self.markers)}, 2) of "
                f"{', '.join(self.markers)}, got {tuple(positions.shape)}"
            )
        output = torch.full_like(positions, torch.nan)
        for speaker in dict.fromkeys(speakers):
            normalizer = self[speaker]
            rows = [row for row, name in enumerate(speakers) if name == speaker]
            columns = [self.markers.index(name) for name in normalizer.markers]
            own, block = positions[rows][..., columns, :], output[rows]
            block[..., columns, :] = (normalizer.inverse(own) if inverse else normalizer(own)).to(block.dtype)
            output[rows] = block
        return output


def prepare_speaker_space(corpus: Corpus, method: str = "joint", **options: Any) -> tuple[SpeakerSpace, list[Fit]]:
    """The space at its start, and the fits that `fit_speaker_space` runs to finish its normalizers."""
    if method not in SPACE_METHODS:
        raise InputError(f"a speaker space takes the method {' or '.join(SPACE_METHODS)}, not {method!r}")
    if len(corpus.speakers) < 2:
        raise InputError(
            f"a speaker space needs two speakers or more, and the corpus has only {next(iter(corpus.speakers))}"
        )
    settings = read_options(SPACE_DEFAULTS | options)
    speakers = [Frames.read(corpus, speaker) for speaker in corpus.speakers]
    fullest = max(speakers, key=lambda frames: len(frames.markers))
    for frames in speakers:
        check_orientation(SpeakerPair(frames, fullest))
    average, pairs = pair_with_average(speakers)
    fits = [Fit(pair, method, settings) for pair in pairs]
    frames_kept = average.markers, average.positions, average.mfccs, average.spans
    return SpeakerSpace([fit.normalizer for fit in fits], *frames_kept, asdict(settings)), fits


@torch.inference_mode(False)
def fit_speaker_space(
    corpus: Corpus, method: str = "joint", device: torch.device | str = "cpu", **options: Any
) -> SpeakerSpace:
    """Map every speaker of `corpus` into one space, which has their mean posture and their mean range of movement.

    Args:
        method: joint or kinematic.
        device: where the fits are stepped, and the result lies.
        options: the fields of `Options`. Here `movement` defaults to 1 and `ridge_factor` to 0.1.
    """
    space, fits = prepare_speaker_space(corpus, method, **options)
    for fit in fits:
        fit.to(device).run()
    return space.to(device).eval()
