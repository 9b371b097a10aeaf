"""How well a map does on held-out paired frames."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from artnorm_torch.data.markers import tongue_markers
from artnorm_torch.data.measures import lip_closure
from artnorm_torch.evaluation.normalization.judge import Judge
from artnorm_torch.functional.gaps import completed
from artnorm_torch.functional.metrics import correlation, mean_distance, movement, variance
from artnorm_torch.functional.outlines import height_at
from artnorm_torch.normalization.pairing import SpeakerPair

SCORED_PAIRS = 100_000
CROSSING_MM = 1.0


class Scorer:
    """Scores maps on a held-out `pair`. The `synthesizer` and the `judge` come from the target's training frames."""

    def __init__(self, pair: SpeakerPair, synthesizer: nn.Module | None, judge: Judge | None) -> None:
        self.pair = pair
        self.synthesizer = synthesizer
        self.judge = judge
        self.pairing = pair.pairing.thinned(SCORED_PAIRS)
        source, target = pair.positions(self.pairing)
        self.absent = (source + target).isnan()
        self.target = target.masked_fill(self.absent, torch.nan)
        self.error_before = mean_distance(source, self.target, dims=2)
        self.speeds = self._speeds(pair.source.positions)
        if synthesizer is not None:
            self.synthesized = synthesizer(completed(target))
            self.acoustic_before = mean_distance(synthesizer(completed(source)), self.synthesized)

    @torch.no_grad()
    def __call__(self, transform: Callable[[Tensor], Tensor]) -> dict[str, float]:
        mapped = transform(self.pair.source.positions)
        paired = mapped[self.pairing.source]
        output = paired.masked_fill(self.absent, torch.nan)
        error = mean_distance(output, self.target, dims=2)
        ranges = (variance(output).sum(-1) / variance(self.target).sum(-1)).sqrt()
        ranges[ranges.isinf()] = torch.nan  # a marker that is still in the target has no share to keep
        speeds = correlation(self._speeds(mapped), self.speeds)
        scores: dict[str, Tensor | float] = {
            "marker_mm": (output - self.target).norm(dim=-1).nanmean(),
            "error_mm": error,
            "judge": math.nan,
            "movement": movement(output, self.target),
            "articulatory_improvement": 1 - error / self.error_before,
            "acoustic_improvement": math.nan,
            "least_movement": ranges.nan_to_num(math.inf).min(),
            "speed_r": speeds.nanmean(),
            "closure_mm": self._closure_error(mapped),
            "above_palate": self._above_palate(mapped),
        }
        if self.synthesizer is not None and self.judge is not None:
            whole = completed(paired)
            if (spectra := self.pair.target.spectra[self.pairing.target]).isfinite().any():
                scores["judge"] = self.judge(whole, spectra)
            after = mean_distance(self.synthesizer(whole), self.synthesized)
            scores["acoustic_improvement"] = 1 - after / self.acoustic_before
        for name, values in (("movement", ranges), ("speed_r", speeds)):
            scores |= {f"{name}_{marker}": v for marker, v in zip(self.pair.source.markers, values, strict=True)}
        return {name: float(score) for name, score in scores.items()}

    def _closure_error(self, mapped: Tensor) -> float:
        """How far the aperture at which the lips shut is from the target's, in millimetres."""
        closure = lip_closure(mapped, self.pair.source.markers)
        wanted = self.pair.target.closure
        return math.nan if closure is None or wanted is None else abs(closure - wanted)

    def _above_palate(self, mapped: Tensor) -> Tensor | float:
        """The share of frames in which the tongue goes through the target's palate.

        Without a trace, that is estimated from the target's held-out frames, which no fit has seen.
        """
        palate = self.pair.target.ceiling
        if palate is None:
            return math.nan
        x, y = mapped[:, tongue_markers(self.pair.source.markers)].unbind(-1)
        return (y - height_at(palate, x) > CROSSING_MM).any(1).float().mean()

    def _speeds(self, positions: Tensor) -> Tensor:
        """Each marker's speed (N - 1, P), NaN from one utterance to the next."""
        speeds = positions.diff(dim=0).norm(dim=-1)
        speeds[[span.start - 1 for span in self.pair.source.spans[1:]]] = torch.nan
        return speeds
