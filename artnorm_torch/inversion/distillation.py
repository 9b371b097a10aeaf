"""Distillation: a small student that hears corrupted speech learns to give its teacher's paths for the clean speech."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
from torch import Tensor

from artnorm_torch.errors import InputError, check_known
from artnorm_torch.features.encoder import MELS, DistilledEncoder, MelPowers
from artnorm_torch.functional.devices import device_of, fitting, has_fast_bfloat16
from artnorm_torch.functional.metrics import spread
from artnorm_torch.functional.progress import progress
from artnorm_torch.inversion.audio_clips import Audio
from artnorm_torch.inversion.distill_options import DistillOptions
from artnorm_torch.inversion.fitting import finite
from artnorm_torch.inversion.frame_file import FrameFile
from artnorm_torch.inversion.frontend import ArticulatoryFrontend
from artnorm_torch.inversion.muon import Muon
from artnorm_torch.inversion.readout import Readout
from artnorm_torch.inversion.remixing import remixed_share
from artnorm_torch.inversion.student_clips import Batch, StudentClips
from artnorm_torch.inversion.teaching import Pieces, Sources, levelled_powers, taught_frames
from artnorm_torch.inversion.tracker import MarkerTracker

Teacher = TypeVar("Teacher", ArticulatoryFrontend, MarkerTracker)
WARM_UP_STEPS = 50
COOL_DOWN = 0.7  # the share of the steps over which the learning rate falls to 0
WEIGHT_DECAY = 0.1
SOFTNESS = 0.1  # rounds off the distance's kink at 0
SAMPLED_CLIPS = 256  # from which the paths' mean and spread are taken


@fitting()
def distill(
    frontend: Teacher,
    audio: Audio,
    noises: Audio | None = None,
    device: str | torch.device | None = None,
    **options: Any,
) -> Teacher:
    """Train a small, quick copy of a front end or a tracker, which copes with noise, streams and exports to ONNX.

    It needs no transcripts. A student is good only on speech like that which it heard, so use your own audio. Memory
    does not grow with the audio's length: about 60 MB an hour wait in a temporary folder.

    Args:
        frontend: the teacher, which is left as it is: a front end, or a tracker such as `pretrained_tracker()`.
        audio: a folder, a file, a manifest, or any re-iterable of paths or of mono (samples,) tensors. Tensors must
            be at the teacher's `sample_rate`. Files are resampled.
        noises: recordings of noise, given in the same way. Half of the noise in training then comes from them.
        device: where to train. By default, where the teacher is.
        options: the fields of `DistillOptions`, such as `steps`, `look_ahead` and `seed`.

    Returns:
        The student, in eval mode: a front end or, if the teacher is one, a tracker.

    Example:
        >>> audio = [utterance.waveform for utterance in an.load_corpus("simulated", speakers=1, sentences=2)]
        >>> student = an.distill(an.fit_frontend(audio, 16000, dims=4, cells=8), audio, steps=2)
        >>> student(torch.randn(1, 16000))[0].shape, student.look_ahead
        (torch.Size([1, 101, 4]), 0.226)
    """
    check_known("option", options, [field.name for field in fields(DistillOptions)])
    distillation = Distillation(frontend, audio, noises, DistillOptions(**options), device)
    with TemporaryDirectory(prefix="artnorm-") as folder:
        distillation.prepare(Path(folder))
        distillation.run()
    return distillation.student()


class Distillation:
    """A student and its lessons. After `prepare`, `run` trains it, and Lightning takes the same steps.

    Attributes:
        model: the front end in training. Its paths are the teacher's, standardized; `student` undoes that.
        training, validation: the clips. The second is None if nothing is held out.
    """

    def __init__(
        self,
        teacher: ArticulatoryFrontend | MarkerTracker,
        audio: Sources,
        noises: Audio | None,
        options: DistillOptions,
        device: str | torch.device | None = None,
    ) -> None:
        if not isinstance(teacher, ArticulatoryFrontend | MarkerTracker):
            raise InputError(f"the teacher must be a front end or a tracker, not a {type(teacher).__name__}")
        self.tracker = teacher if isinstance(teacher, MarkerTracker) else None
        self.teacher = teacher.frontend if isinstance(teacher, MarkerTracker) else teacher
        self.audio = Pieces(audio, self.teacher)
        self.noises: Iterable[Tensor] = () if noises is None else Pieces(noises, self.teacher, channel=1)
        if noises is not None and next(iter(self.noises), None) is None:
            raise InputError("the noises are empty")
        self.options = options
        self.device = torch.device(device or device_of(teacher))
        self.dtype = training_dtype(self.device) if options.fast else torch.float32
        self.model = untrained_student(self.teacher, options).to(self.device)

    def prepare(self, folder: Path, holdout: float = 0.0) -> None:
        """Run the teacher over the audio, into `folder`, unless the result is there. The last `holdout` validates."""
        self.folder = folder
        powers = MelPowers(self.teacher.sample_rate, self.model.features.hop)  # on the CPU, as the clips are
        noise = FrameFile(folder / "noise.frames", powers.spectra * MELS)
        speech = FrameFile(folder / "speech.frames", noise.width + self.teacher.dims)
        if not speech.path.exists():
            noise.write(levelled_powers(powers, waveform) for waveform in self.noises)
            teacher = deepcopy(self.teacher).to(self.device).eval()
            speech.write(taught_frames(teacher, powers, progress(self.audio, desc="Teacher", unit=" clips")))
        total = len(speech)
        if not total:
            raise InputError("there is nothing to distil on: the audio is empty")

        def clips(frames: range, size: int, seed: int, remixed: float = 0.0) -> StudentClips:
            return StudentClips(speech, frames, noise, powers, size, seed, remixed)

        trained = range(total - int(holdout * total))
        held_out = range(trained.stop, total)
        seconds = len(trained) / self.teacher.frame_rate
        self.training = clips(trained, self.options.batch, self.options.seed, remixed_share(seconds))
        self.validation = clips(held_out, DistillOptions.batch, 0) if held_out else None
        self.steps = self.options.steps_for(seconds)
        paths = clips(trained, SAMPLED_CLIPS, 0).clean(0).paths.flatten(0, 1).to(self.device)
        self.mean = paths.mean(0)
        self.spread = spread(paths)

    def run(self) -> None:
        """Take every step."""
        optimizer = self.optimizer()
        with torch.enable_grad():
            for step in progress(range(self.steps), desc="Student", unit=" steps"):
                self.schedule(optimizer, step)
                finite(self.errors(self.training.corrupted(step)).mean()).backward()
                optimizer.step()
                optimizer.zero_grad()

    def optimizer(self) -> torch.optim.Optimizer:
        return Muon(self.model.parameters(), WEIGHT_DECAY, self.dtype)

    def schedule(self, optimizer: torch.optim.Optimizer, step: int) -> None:
        """Set the learning rate of a step. It rises quickly, holds, and then falls to 0 in a straight line."""
        share = min((step + 1) / min(WARM_UP_STEPS, self.steps / 10), 1, (1 - step / self.steps) / COOL_DOWN)
        optimizer.param_groups[0]["lr"] = self.options.learning_rate * share

    def errors(self, batch: Batch) -> Tensor:
        """Each clip's error (B,): the mean distance of its frames from the teacher's, in standard deviations."""
        with multiplying_in(self.dtype, self.device):
            features = self.model.features.encode(batch.powers.to(self.device))
        wanted = (batch.paths.to(self.device) - self.mean) / self.spread
        squares = (self.model.mimicri.frames(features.float()) - wanted).square().mean(2)
        return (squares + SOFTNESS**2).sqrt().mean(1)

    @torch.no_grad()
    def frontend(self) -> ArticulatoryFrontend:
        """A copy of the model as it is now, whose paths are in the teacher's units."""
        frontend = deepcopy(self.model).to(self.device).eval()
        frontend.zero_grad()
        frontend.mimicri.weight.mul_(self.spread[:, None])
        frontend.mimicri.bias.mul_(self.spread).add_(self.mean)
        return frontend

    @torch.no_grad()
    def paths(self, batch: Batch) -> Tensor:
        """What the model now makes of a batch (B, T, dims), in the teacher's units, on the CPU."""
        frontend = self.frontend()
        return frontend.mimicri.frames(frontend.features.encode(batch.powers.to(self.device))).cpu()

    def student(self) -> Any:
        """That front end, under a copy of the teacher's head if the teacher is a tracker."""
        if self.tracker is None:
            return self.frontend()
        head = deepcopy(self.tracker.head).to(self.device, torch.float32)
        return MarkerTracker(self.frontend(), head, self.tracker.lowest_rate).eval()


def training_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where `device` has instructions for it, and otherwise float32."""
    return torch.bfloat16 if has_fast_bfloat16(device) else torch.float32


def multiplying_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    """Autocast for a training step. Its cache is off, since under a caller's autocast that would outlive the step."""
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16, cache_enabled=False)


def untrained_student(teacher: ArticulatoryFrontend, options: DistillOptions) -> ArticulatoryFrontend:
    """A student with `teacher`'s rates and dimensions."""
    hop = teacher.sample_rate / teacher.frame_rate
    if abs(hop - round(hop)) > 1e-6:
        raise InputError(f"the teacher's frames are {hop:g} samples apart; a student needs a whole number")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(options.seed)
        encoder = DistilledEncoder(teacher.sample_rate, round(hop), options.look_ahead, options.width)
        return ArticulatoryFrontend(encoder, Readout(options.width, teacher.dims, encoder.frame_rate))
