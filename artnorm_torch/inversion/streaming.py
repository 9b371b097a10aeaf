"""A front end fed chunk by chunk."""

import math

import torch
from torch import Tensor

from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import widened
from artnorm_torch.inversion.frontend import ArticulatoryFrontend


class FrontendStream:
    """Gives out one recording's path as its audio arrives, in constant memory and time a chunk.

    The frames of every `push`, followed by those of `finish`, are as many as the whole recording has.

    Args:
        frontend: one whose features have `window_seconds`, the length of audio that a frame hears, as MFCCs do.
        look_ahead: a frame is given out once this many seconds of audio after it have come, its window included.

    Example:
        >>> stream = an.FrontendStream(an.fit_frontend([torch.randn(8000)], 16000, dims=2))
        >>> len(stream.push(torch.randn(16000))), len(stream.finish())
        (76, 25)
    """

    audio: Tensor

    def __init__(self, frontend: ArticulatoryFrontend, look_ahead: float = 0.25) -> None:
        window = getattr(frontend.features, "window_seconds", None)
        if window is None:
            raise InputError(
                "these features cannot stream: they have no window_seconds, and may hear the whole utterance, as a "
                "pretrained model does"
            )
        if not window <= look_ahead < math.inf:
            raise InputError(f"look_ahead must be at least {window} s, the analysis window, not {look_ahead}")
        self.frontend = frontend
        self.hop = round(frontend.sample_rate / frontend.frame_rate)
        self.ahead = round(look_ahead * frontend.sample_rate)
        self._reset()

    def push(self, chunk: Tensor) -> Tensor:
        """Take the recording's next samples.

        Args:
            chunk: (samples,), of any length.

        Returns:
            The frames (N, dims) that are now due. N may be 0.
        """
        if chunk.ndim != 1 or not chunk.is_floating_point():
            raise InputError(f"a chunk must be floats of shape (samples,), not {chunk.dtype} {tuple(chunk.shape)}")
        self.audio = torch.cat([self.audio, chunk.detach().to(self.audio)])
        return self._emit((len(self.audio) - self.ahead) // self.hop + 1)

    def finish(self) -> Tensor:
        """End the recording, and get ready for another.

        Returns:
            The remaining frames (N, dims).
        """
        frames = self._emit(len(self.audio) // self.hop + 1)
        self._reset()
        return frames

    def _reset(self) -> None:
        self.audio = widened(self.frontend.mimicri.codebook.centre).new_empty(0)
        self.emitted = 0  # frames, counted from the start of `audio`

    @torch.no_grad()
    def _emit(self, due: int) -> Tensor:
        if due <= self.emitted:
            return self.audio.new_empty(0, self.frontend.dims)
        frames = self.frontend(self.audio[None])[0][0, self.emitted : due]
        # Audio is dropped in whole hops of the smoother, so that its windows stay where the whole recording has them.
        window_hop = self.frontend.mimicri.band.hop
        dropped = max(due // window_hop - 1, 0) * window_hop
        self.audio = self.audio[dropped * self.hop :]
        self.emitted = due - dropped
        return frames
