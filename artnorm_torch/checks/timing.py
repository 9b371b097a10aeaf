"""Audio that is out of step with its tracks.

When the markers move, the spectrum changes. So their changes covary most at the lag that puts them in step.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from artnorm_torch.checks.speech import Problem, Speech
from artnorm_torch.data.keys import key
from artnorm_torch.features.takes import FRAME_RATE

# All of these are in frames.
CHANGE = 3  # over which a change is measured
LONGEST_LAG = 300
TOLERATED_LAG = 5
PEAK_WIDTH = 10
PIECE = 424  # of a track; with the sound on either side it fills an FFT of 1024
JUDGED_FRAMES = (300, 2000)  # the least that is judged, and the most that is looked at
# The peak must be this many times what is found at no lag, at any other lag, and at the usual lag.
OVER_NO_LAG = 1.4
OVER_OTHERS = 1.25
OVER_USUAL = 2.5
MOST_PIECES = 40
MOST_DIRECTIONS = 12  # of movement


def audio_out_of_step(speakers: Sequence[Speech]) -> Iterator[Problem]:
    """Speakers whose audio is clearly ahead of their tracks, or behind them."""
    for speech in speakers:
        if seconds := audio_offset(speech):
            setting = key(f"audio_offset.{speech.speaker}")
            setting = setting.replace("...", f"{seconds:g}") if "..." in setting else f"{setting}{seconds:g}"
            detail = (
                f"the sound comes {abs(seconds):g} s {'after' if seconds > 0 else 'before'} the movement; "
                f"correct that with {setting}, added to any offset that you give now"
            )
            yield Problem(speech.speaker, "audio out of step", detail)


def audio_offset(speech: Speech) -> float:
    """The seconds to add to the speaker's track times. It is 0 unless another lag stands out."""
    pieces = list(_pieces(speech))
    if sum(len(movement) for _, movement, _ in pieces) < JUDGED_FRAMES[0]:
        return 0.0
    lags = torch.arange(-LONGEST_LAG, LONGEST_LAG + 1)
    strengths = _covariances(pieces)
    peak = strengths.max()
    lag = int(lags[strengths.argmax()])
    stands_out = (
        peak > OVER_NO_LAG * strengths[lags == 0]
        and peak > OVER_OTHERS * strengths[(lags - lag).abs() > PEAK_WIDTH].max()
        and peak > OVER_USUAL * strengths.nanmedian()
    )
    return lag / FRAME_RATE if stands_out and abs(lag) > TOLERATED_LAG else 0.0


class Piece(NamedTuple):
    """The changes of a track's positions (T, 2P), those of the `sound` (U, 13) around it, and where that starts.

    `start` counts from `LONGEST_LAG` frames before the movement's first.
    """

    sound: Tensor
    movement: Tensor
    start: int


def _pieces(speech: Speech) -> Iterator[Piece]:
    """Enough of the speaker's takes that have audio, cut to at most `PIECE` frames."""
    frames = 0
    markers = list(speech.places)
    takes = (take for take in speech.takes if markers and take.mfccs is not None and len(take.track) > 2 * PEAK_WIDTH)
    for take in islice(takes, MOST_PIECES):
        assert take.mfccs is not None
        sound = _changes(take.mfccs)
        positions = take.track.matched(markers)[: JUDGED_FRAMES[1]]
        for number, movement in enumerate(_changes(positions.flatten(1)).split(PIECE)):
            first = take.first_frame + number * PIECE - LONGEST_LAG
            yield Piece(sound[max(0, first) : max(0, first + PIECE + 2 * LONGEST_LAG)], movement, max(0, -first))
            frames += len(movement)
            if frames > JUDGED_FRAMES[1]:
                return


def _changes(frames: Tensor) -> Tensor:
    return frames[CHANGE:] - frames[:-CHANGE]


def _covariances(pieces: Sequence[Piece]) -> Tensor:
    """The summed squared covariance at each lag, scaled so that chance gives the same at all of them."""
    size = PIECE + 2 * LONGEST_LAG

    def spectra(frames: Sequence[Tensor], starts: Sequence[int]) -> Tensor:
        """(frequency, piece, column), of the whitened frames. A last column of ones counts the frames that overlap."""
        joined = torch.nn.functional.pad(_whitened(torch.cat(list(frames))), (0, 1), value=1.0)
        padded = joined.new_zeros(len(frames), joined.shape[1], size)
        for row, start, each in zip(padded, starts, joined.split([len(each) for each in frames]), strict=True):
            row[:, start : start + len(each)] = each.T
        return torch.fft.rfft(padded).permute(2, 0, 1).contiguous()

    sounds, movements, starts = zip(*pieces, strict=True)
    products = spectra(sounds, starts).mT @ spectra(movements, [0] * len(pieces)).conj()
    sums = torch.fft.irfft(products.permute(1, 2, 0).contiguous())[..., : 2 * LONGEST_LAG + 1]
    overlaps = sums[-1, -1]
    return sums[:-1, :-1].square().sum((0, 1)) / overlaps.clamp(min=max(1.0, float(overlaps.max()) / 4))


def _whitened(frames: Tensor) -> Tensor:
    """`frames` (T, D) with uncorrelated columns of equal size, in which a mistrack counts for little. NaN becomes 0."""
    scale = 2 * frames.abs().nanmean(0).clamp(min=1e-6)
    frames = (frames / scale).nan_to_num().clamp(-3, 3)
    values, vectors = torch.linalg.eigh(frames.T @ frames / max(1, len(frames)))
    return frames @ (vectors / (values + 0.05 * values.mean() + 1e-9).sqrt())[:, -MOST_DIRECTIONS:]
