"""Any number of speakers in one common space."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.data.measures import estimate_palate
from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import fitting
from artnorm_torch.normalization.fitting import Fit
from artnorm_torch.normalization.frames import Frames, Span
from artnorm_torch.normalization.methods import METHODS, Method, find_method
from artnorm_torch.normalization.normalizer import Normalizer
from artnorm_torch.normalization.options import DEFAULT_METHOD, SPACE_DEFAULTS, read_options
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.normalization.reading import read_speakers
from artnorm_torch.normalization.template import COMMON, pair_with_average


class SpeakerSpace(nn.Module):
    """A normalizer for each speaker, into the mouth of their average, in millimetres. `fit_speaker_space` makes one.

    `space[speaker]` is that speaker's normalizer, and takes that speaker's own markers. The average speaker's frames
    are kept, for newcomers to be fitted to. Nothing in them comes from one speaker alone.

    Args:
        normalizers: one for each speaker.
        markers: everyone's, which a mixed batch has.
        positions: the average speaker's (N, P, 2).
        mfccs: the average speaker's (N, 13).
        spans: where each item lies among those frames.
        options: those that it was fitted with.
        mean_palate: the speakers' mean palate (M, 2) in the space.
        closure: their mean lip aperture with the lips shut.

    Example:
        >>> space = an.fit_speaker_space(an.load_corpus("simulated", speakers=2, sentences=2))
        >>> space.speakers
        ('F1', 'M1')
        >>> space(torch.zeros(2, 50, 7, 2), ["M1", "F1"]).shape
        torch.Size([2, 50, 7, 2])
    """

    positions: Tensor
    mfccs: Tensor
    mean_palate: Tensor | None

    def __init__(
        self,
        normalizers: Sequence[Normalizer],
        markers: Sequence[str],
        positions: Tensor,
        mfccs: Tensor,
        spans: Sequence[Sequence[Any]],
        options: dict[str, Any],
        mean_palate: Tensor | None = None,
        closure: float | None = None,
    ) -> None:
        super().__init__()
        self.normalizers = nn.ModuleList(normalizers)
        self.markers = tuple(markers)
        self.spans = tuple(Span(*span) for span in spans)
        self.options = options
        self.method: Method | None = METHODS.get(normalizers[0].method)  # a user's own is not saved
        self.register_buffer("positions", positions)
        self.register_buffer("mfccs", mfccs)
        self.register_buffer("mean_palate", mean_palate)
        self.closure = closure

    def arguments(self) -> dict[str, Any]:
        names = ("markers", "positions", "mfccs", "spans", "options", "mean_palate", "closure")
        return {"normalizers": list(self.normalizers)} | {name: getattr(self, name) for name in names}

    @property
    def speakers(self) -> tuple[str, ...]:
        """Their names."""
        return tuple(str(normalizer.source) for normalizer in self.normalizers)

    @property
    def palate(self) -> Tensor | None:
        """The space's palate (M, 2), from back to front. None if no marker is named as the tongue's."""
        return estimate_palate(self.positions, self.markers) if self.mean_palate is None else self.mean_palate

    def __getitem__(self, speaker: str) -> Normalizer:
        if speaker not in self.speakers:
            raise InputError(f"unknown speaker {speaker!r}; the space has {', '.join(self.speakers)}")
        normalizer = self.normalizers[self.speakers.index(speaker)]
        assert isinstance(normalizer, Normalizer)
        return normalizer

    def forward(self, positions: Tensor, speakers: Sequence[str]) -> Tensor:
        """Map `positions` (B, ..., len(markers), 2) of B named `speakers`.

        Returns the same shape. A marker that a speaker lacks comes out NaN.
        """
        return self._map_each(positions, speakers, inverse=False)

    def inverse(self, positions: Tensor, speakers: Sequence[str]) -> Tensor:
        """Undo `forward`: from the common space back to each speaker's own. Returns the same shape."""
        return self._map_each(positions, speakers, inverse=True)

    def report(self) -> str:
        """Returns the `report` of each speaker's normalizer, as one text."""
        return "\n\n".join(self[speaker].report() for speaker in self.speakers)

    @fitting()
    def add(self, corpus: Corpus, speaker: str, method: str | Method | None = None, check: bool = True) -> Self:
        """Fit a new speaker to the stored average, on the markers that it has. Nobody else's map changes.

        Args:
            corpus: holds the newcomer's utterances.
            method: by default, the space's own. A loaded space that was fitted by your own `Method` needs it again.
            check: refuse data that cannot be right, by itself or beside the average.

        Returns:
            Itself.
        """
        fit = self.prepare_newcomer(corpus, speaker, method, check)
        self.normalizers.append(fit.to(self.positions.device).run().to(self.positions.dtype))
        return self

    def prepare_newcomer(
        self, corpus: Corpus, speaker: str, method: str | Method | None = None, check: bool = True
    ) -> Fit:
        """Read and pair a new speaker. Returns the fit that `add` runs."""
        if speaker in self.speakers:
            raise InputError(f"{speaker} is in the space already")
        method = method or self.method
        if method is None:
            raise InputError(f"this space was fitted by your own method, {self.normalizers[0].method}: give it again")
        options = read_options(self.options)
        average = self._average()
        training, held_out = read_speakers(corpus, [speaker], options.holdout, check, known=average)
        pair = SpeakerPair(training[speaker], average)
        return Fit(pair, method, options, SpeakerPair(held_out[speaker], average, training=pair) if held_out else None)

    def _average(self) -> Frames:
        positions = self.positions.cpu().float()
        no_mistracks = torch.zeros(positions.shape[:2], dtype=torch.bool)
        frames = Frames(COMMON, self.markers, positions, self.mfccs.cpu().float(), self.spans, no_mistracks)
        frames = replace(frames, palate_trace=self.mean_palate, known_closure=self.closure)
        is_kept = ~positions.isnan().all(0).any(-1)  # a marker that only one speaker has is not
        return frames.select([name for name, kept in zip(self.markers, is_kept, strict=True) if kept])

    def _map_each(self, positions: Tensor, speakers: Sequence[str], inverse: bool) -> Tensor:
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
            own = positions[rows][..., columns, :]
            block = output[rows]
            block[..., columns, :] = (normalizer.inverse(own) if inverse else normalizer(own)).to(block.dtype)
            output[rows] = block
        return output


@fitting()
def prepare_speaker_space(
    corpus: Corpus, method: str | Method = DEFAULT_METHOD, check: bool = True, **options: Any
) -> tuple[SpeakerSpace, list[Fit]]:
    """The space at its start, and the fits that `fit_speaker_space` runs to finish its normalizers."""
    method = find_method(method)
    settings = read_options(SPACE_DEFAULTS | options)
    if len(corpus.speakers) < 2:
        raise InputError(
            f"a speaker space needs two speakers or more, and the corpus has only {next(iter(corpus.speakers))}"
        )
    training, held_out = read_speakers(corpus, list(corpus.speakers), settings.holdout, check)
    average, pairs = pair_with_average(list(training.values()), settings)
    validations = pair_with_average(list(held_out.values()), settings, pairs)[1] if held_out else [None] * len(pairs)
    fits = [Fit(pair, method, settings, validation) for pair, validation in zip(pairs, validations, strict=True)]
    stored = average.markers, average.positions, average.mfccs, average.spans
    space = SpeakerSpace(
        [fit.normalizer for fit in fits], *stored, asdict(settings), average.palate_trace, average.known_closure
    )
    space.method = method
    return space, fits


@fitting()
def fit_speaker_space(
    corpus: Corpus,
    method: str | Method = DEFAULT_METHOD,
    device: torch.device | str = "cpu",
    check: bool = True,
    **options: Any,
) -> SpeakerSpace:
    """Map every speaker into one space, which has their mean posture and their mean range of movement.

    Args:
        corpus: of two speakers or more.
        method: any of `fit_normalizer`'s, or your own `Method`.
        device: where the fits are stepped, and the result lies.
        check: refuse data that cannot be right, as `fit_normalizer` does.
        options: the fields of `Options`. Here `movement` defaults to 1 and `ridge_factor` to 0.1.

    Returns:
        The space, in eval mode.

    Example:
        >>> corpus = an.load_corpus("simulated", speakers=3, sentences=2)
        >>> space = an.fit_speaker_space(corpus)
        >>> space["F1"].apply_to(corpus[0].track).rate
        100.0
    """
    space, fits = prepare_speaker_space(corpus, method, check, **options)
    for fit in fits:
        fit.to(device).run()
    return space.to(device).eval()
