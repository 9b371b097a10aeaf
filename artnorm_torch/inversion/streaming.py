"""A front end fed chunk by chunk."""

import math

import torch
from torch import Tensor

from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import widened
from artnorm_torch.inversion.frontend import ArticulatoryFrontend


class FrontendStream:
    """Gives out one recording's path as its audio arrives, in constant memory and time a chunk.

    The frames of every `push`, followed by those of `finish`, are as many as the whole recording has. A student's are
    the same as the whole recording's, and an MFCC front end's are nearly so.

    Args:
        frontend: a student, or one whose features have `window_seconds`, the length of audio that a frame hears, as
            MFCCs do.
        look_ahead: a frame is given out once this many seconds of audio after it have come, its window included. A
            student gives it out as soon as its own `look_ahead` allows, which must not be longer.

    Example:
        >>> stream = an.FrontendStream(an.fit_frontend([torch.randn(8000)], 16000, dims=2))
        >>> len(stream.push(torch.randn(16000))), len(stream.finish())
        (76, 25)
    """

    def __init__(self, frontend: ArticulatoryFrontend, look_ahead: float = 0.25) -> None:
        if not isinstance(frontend, ArticulatoryFrontend):
            raise InputError(f"a stream takes a front end, such as tracker.frontend, not a {type(frontend).__name__}")
        self.frontend = frontend
        self.look_ahead = look_ahead
        self.recording = self._start()

    def push(self, chunk: Tensor) -> Tensor:
        """Take the recording's next samples.

        Args:
            chunk: (samples,), of any length.

        Returns:
            The frames (N, dims) that are now due. N may be 0.
        """
        if chunk.ndim != 1 or not chunk.is_floating_point():
            raise InputError(f"a chunk must be floats of shape (samples,), not {chunk.dtype} {tuple(chunk.shape)}")
        return self.recording.push(chunk)

    def finish(self) -> Tensor:
        """End the recording, and get ready for another.

        Returns:
            The remaining frames (N, dims).
        """
        frames = self.recording.finish()
        self.recording = self._start()
        return frames

    def _start(self) -> "_Continued | _Recomputed":
        kind = _Recomputed if self.frontend.look_ahead is None else _Continued
        return kind(self.frontend, self.look_ahead)


class _Continued:
    """A recording through a student, whose encoder keeps its state from chunk to chunk."""

    def __init__(self, student: ArticulatoryFrontend, look_ahead: float) -> None:
        if not student.features.look_ahead <= look_ahead:
            raise InputError(
                f"this student hears {student.look_ahead:g} s ahead; for less, distil one with look_ahead={look_ahead}"
            )
        with torch.inference_mode():  # it is quicker than no_grad
            self.features = student.features.stream()
        self.readout = student.mimicri

    def push(self, chunk: Tensor) -> Tensor:
        chunk = chunk.to(self.readout.weight.device)
        with torch.inference_mode():
            frames = self.readout.frames(self.features.push(chunk))
        return frames.clone()  # as an ordinary tensor, which a recognizer may train on

    def finish(self) -> Tensor:
        with torch.inference_mode():
            frames = self.readout.frames(self.features.finish())
        return frames.clone()


class _Recomputed:
    """A recording through a smoother, which runs again on the last seconds whenever frames are due."""

    def __init__(self, frontend: ArticulatoryFrontend, look_ahead: float) -> None:
        window = getattr(frontend.features, "window_seconds", None)
        if window is None:
            raise InputError(
                "these features cannot stream: they have no window_seconds, and may hear the whole utterance, as a "
                "pretrained model does. A student from an.distill can"
            )
        if not window <= look_ahead < math.inf:
            raise InputError(f"look_ahead must be at least {window} s, the analysis window, not {look_ahead}")
        self.frontend = frontend
        self.hop = round(frontend.sample_rate / frontend.frame_rate)
        self.ahead = round(look_ahead * frontend.sample_rate)
        self.audio = widened(frontend.mimicri.codebook.centre).new_empty(0)
        self.emitted = 0  # frames, counted from the start of `audio`

    def push(self, chunk: Tensor) -> Tensor:
        self.audio = torch.cat([self.audio, chunk.detach().to(self.audio)])
        return self._emit((len(self.audio) - self.ahead) // self.hop + 1)

    def finish(self) -> Tensor:
        return self._emit(len(self.audio) // self.hop + 1)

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
