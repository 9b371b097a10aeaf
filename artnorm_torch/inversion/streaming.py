"""A front end fed chunk by chunk."""

import math

import torch
from torch import Tensor

from artnorm_torch.errors import InputError
from artnorm_torch.features.spectra import MFCC, WINDOW_SECONDS
from artnorm_torch.inversion.frontend import ArticulatoryFrontend


class FrontendStream:
    """One recording's path, given out as its audio arrives, in constant memory and time a chunk.

    A frame is given out once `look_ahead` seconds of audio after it have come, the analysis window included. The
    frames of every `push`, followed by those of `finish`, are as many as the whole recording has.
    """

    audio: Tensor

    def __init__(self, frontend: ArticulatoryFrontend, look_ahead: float = 0.25) -> None:
        if not isinstance(frontend.features, MFCC):
            raise InputError("only an MFCC front end can stream: a pretrained model attends to the whole utterance")
        if not WINDOW_SECONDS <= look_ahead < math.inf:
            raise InputError(f"look_ahead must be at least {WINDOW_SECONDS} s, the analysis window, not {look_ahead}")
        self.frontend, self.hop = frontend, frontend.features.hop
        self.ahead = round(look_ahead * frontend.sample_rate)
        self._reset()

    def push(self, chunk: Tensor) -> Tensor:
        """Take the next samples (samples,), and return the frames (N, dims) that are now due; N may be 0."""
        if chunk.ndim != 1 or not chunk.is_floating_point():
            raise InputError(f"a chunk must be floats of shape (samples,), not {chunk.dtype} {tuple(chunk.shape)}")
        self.audio = torch.cat([self.audio, chunk.detach().to(self.audio)])
        return self._emit((len(self.audio) - self.ahead) // self.hop + 1)

    def finish(self) -> Tensor:
        """Return the remaining frames (N, dims), and get ready for another recording."""
        frames = self._emit(len(self.audio) // self.hop + 1)
        self._reset()
        return frames

    def _reset(self) -> None:
        self.audio = self.frontend.mimicri.codebook.centre.new_empty(0)
        self.emitted = 0  # frames, counted from the start of `audio`

    @torch.no_grad()
    def _emit(self, due: int) -> Tensor:
        if due <= self.emitted:
            return self.audio.new_empty(0, self.frontend.dims)
        frames = self.frontend(self.audio[None])[0][0, self.emitted : due]
        # Audio is dropped in whole hops of the smoother, so that its windows stay where the whole recording has them.
        window_hop = self.frontend.mimicri.band.hop
        dropped = max(due // window_hop - 1, 0) * window_hop
        self.audio, self.emitted = self.audio[dropped * self.hop :], due - dropped
        return frames
