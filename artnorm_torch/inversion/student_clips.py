"""What a student trains on: clips of corrupted speech, each with the teacher's path for the clean speech."""

import random
from typing import NamedTuple

import torch
from torch import Tensor

from artnorm_torch.features.corruptions import Corruptions
from artnorm_torch.features.encoder import MELS, MelPowers
from artnorm_torch.inversion.frame_file import FrameFile
from artnorm_torch.inversion.remixing import PIECE_SECONDS, blended, spliced

CLIP_SECONDS = 2.0
TEMPO = 0.15  # the natural logarithm of the largest change in speaking rate
HISS_FRAMES = 1000


class Batch(NamedTuple):
    """Clips' mel `powers` (B, T, spectra·mels), and the `paths` (B, T, dims) that they should give."""

    powers: Tensor
    paths: Tensor


class StudentClips:
    """Draws batches, each of which follows from its number and the seed. It holds no model, so a worker can have it.

    The recordings lie end to end, and a clip may run from one into the next.

    Args:
        speech: frames of mel powers and then paths.
        frames: which of them to draw from.
        noise: frames of mel powers.
        size: how many clips a batch has.
        remixed: the share of the corrupted clips that are also spliced and blended.
    """

    def __init__(
        self,
        speech: FrameFile,
        frames: range,
        noise: FrameFile,
        powers: MelPowers,
        size: int,
        seed: int,
        remixed: float,
    ) -> None:
        self.speech = speech
        self.frames = frames
        self.noise = noise
        self.noise_frames = range(len(noise))
        self.spectra = powers.spectra
        self.spectrum_rate = powers.spectrum_rate
        self.centres = powers.centres
        self.length = round(CLIP_SECONDS * powers.spectrum_rate / powers.spectra)
        self.size = size
        self.seed = seed
        self.remixed = remixed
        hiss = torch.randn(1, HISS_FRAMES * powers.hop, generator=torch.Generator().manual_seed(0))
        self.hiss = powers.frames(hiss).view(-1, MELS)

    def clean(self, number: int) -> Batch:
        """A batch as it was recorded."""
        frames = _draw(self.speech, self.frames, self.size, self.length, self._generator(number))
        return Batch(*frames.tensor_split([self.spectra * MELS], 2))

    def corrupted(self, number: int) -> Batch:
        """A batch at other speaking rates, and with every corruption."""
        generator = self._generator(number)
        frames = _draw(self.speech, self.frames, self.size, round(1.2 * self.length) + 1, generator)
        powers, paths = frames.tensor_split([self.spectra * MELS], 2)
        tempos = (TEMPO * (2 * torch.rand(self.size, 1, generator=generator) - 1)).exp()
        # Each spectrum of the batch comes from one of the drawn clips, at some step.
        steps = torch.arange(self.length * self.spectra)
        clips = torch.arange(self.size)[:, None].expand(-1, len(steps))
        if self.remixed:
            chosen = torch.rand(self.size, 1, generator=generator) < self.remixed
            piece = self.spectra * max(round(PIECE_SECONDS * self.spectrum_rate / self.spectra), 1)
            other_clips, other_steps = spliced(self.size, len(steps), piece, generator)
            clips = torch.where(chosen, other_clips, clips)
            steps = torch.where(chosen, other_steps, steps)
        places = tempos * steps
        # Spectra are picked and not interpolated, which would blur their grain.
        spectra = powers.reshape(self.size, -1, MELS)[clips, places.round().long()]

        clips = clips[:, :: self.spectra]
        places = places[:, :: self.spectra] / self.spectra
        paths = paths[clips, places.long()].lerp(paths[clips, places.long() + 1], places.frac()[..., None])
        if self.remixed:
            spectra, paths = blended(spectra, paths, chosen, generator)
        recorded = None
        if self.noise_frames:
            recorded = _draw(self.noise, self.noise_frames, self.size, self.length, generator).view_as(spectra)
        corrupt = Corruptions(self.centres, self.spectrum_rate, self.hiss, generator)
        return Batch(corrupt(spectra, recorded).view(self.size, self.length, -1), paths)

    def _generator(self, number: int) -> torch.Generator:
        return torch.Generator().manual_seed(random.Random(f"{self.seed} {number}").getrandbits(32))


def _draw(file: FrameFile, frames: range, clips: int, length: int, generator: torch.Generator) -> Tensor:
    """Random `clips` (clips, length, D) from some `frames` of `file`. If those are too few, they are repeated."""
    count = min(length, len(frames))
    starts = torch.randint(frames.start, frames.stop - count + 1, (clips,), generator=generator)
    drawn = torch.stack([file.read(start, count) for start in starts.tolist()])
    return drawn if count == length else drawn[:, torch.arange(length) % count]
