"""Builds the built-in tracker from AN4, with no articulatory data. It needs transformers and onnxruntime.

    python scripts/build_tracker.py AN4 [--output artnorm_torch/models]

1. Align the speech to its phones (tracker/speech.py, tracker/alignment.py).
2. Turn the phones into movement, by plain phonetics (tracker/gestures.py).
3. Find the directions in Whisper's features that follow that movement, and add MIMICRI's smoothest others.
4. Give each marker a typical posture and range, and find where the lips close.
"""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from tracker.alignment import Segment, align
from tracker.gestures import MARKERS, movement, read_targets
from tracker.speech import RATE, read_an4, synthesize

import artnorm_torch as an
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.features.perturbation import perturb
from artnorm_torch.functional.smoothing import smooth_path
from artnorm_torch.integrations.built_in import HEAD_FILE, MAP_FILE, MODELS, whisper_features
from artnorm_torch.inversion import MarkerHead, Mimicri
from artnorm_torch.inversion.loss import EQUAL_VARIANCE
from artnorm_torch.inversion.options import SPEECH_OPTIONS

DIMS = 32
GESTURES = 9  # the markers' movement has this many degrees of freedom
HOP = 320
SENTENCES = 280  # in each synthetic voice
SILENCES = 60
VARIANCE = 0.1  # of a frame about its path

# What a direction pays for each kind of change. These were chosen on STEM-E2VA's sentences 1 to 8.
ROUGHNESS = 1.5
RIDGE = 0.15
INVARIANCE = {"direction": 0.35, "pitch": 1.0, "noise": 0.5, "size": 0.5, "context": 0.5}

# The only measured movement in the tracker, in round millimetres. The posture is near the mean of eight speakers of the
# Wisconsin X-ray microbeam corpus, and the standard deviations near those of STEM-E2VA's sentences 1 to 8.
POSTURE = torch.tensor([[13.0, 13.0], [10.0, -12.0], [-2.0, -7.0], [-13.0, 4.0], [-27.0, 9.0], [-50.0, 6.0]])
RANGE = torch.tensor([[1.2, 1.3], [2.2, 3.0], [1.2, 2.2], [4.6, 3.9], [4.6, 4.0], [4.6, 4.3]])
UNHEARD_GAIN = 1.2  # speech unlike AN4's moves the paths less, by about this
CLOSURES = 0.8  # the share of p, b and m that press the lips fully together

Encode = Callable[[Tensor], Tensor]


def coloured_noise(length: int) -> Tensor:
    """Noise (length,) of unit variance, with a random colour between white and brown."""
    spectrum = torch.fft.rfft(torch.randn(length)) * torch.linspace(10, RATE / 2, length // 2 + 1) ** -torch.rand(())
    noise = torch.fft.irfft(spectrum, length)
    return noise / noise.std()


def changed_features(encode: Encode, waveform: Tensor, change: str) -> Tensor:
    """The features (T, D) of a copy of `waveform` that has the same articulation, frame for frame."""
    steps = torch.arange(len(waveform) // HOP + 1)
    if change == "noise":
        decibels = 5 + 20 * torch.rand(())
        return encode(waveform + coloured_noise(len(waveform)) * waveform.std() * 10 ** (-decibels / 20))
    if change == "size":  # played slower or faster, as if by a longer or shorter vocal tract
        rate = (14000, 15000, 17000, 18000, 19000)[torch.randint(5, ())]
        frames = encode(resample_audio(waveform, RATE, rate))
        places = (steps * rate / RATE).clamp(max=len(frames) - 1.001)
        return frames[places.long()].lerp(frames[places.long() + 1], places.frac()[:, None])
    padded = torch.nn.functional.pad(waveform, (0, -len(waveform) % HOP))
    copy, places = perturb(padded, RATE, HOP, change, torch.default_generator)
    return encode(copy)[places[steps]]


def second_moment(pieces: list[Tensor], others: list[Tensor] | None = None) -> Tensor:
    """The mean outer product (D, E) of the frames of `pieces` (T, D) with their own, or with those of `others`."""
    total = sum((piece.T @ other).double() for piece, other in zip(pieces, others or pieces, strict=True))
    return total / sum(map(len, pieces))


def directions(covariance: Tensor, cross: Tensor, cost: Tensor) -> Tensor:
    """`DIMS` uncorrelated directions (D, DIMS) of unit variance, the cheapest first.

    They span the ridge regression of the movement, whose covariance with the features is `cross`, and the directions
    of least `cost` for their variance, which are MIMICRI's.
    """
    regression = torch.linalg.solve(covariance + cost, cross)
    guided = torch.linalg.svd(regression, full_matrices=False).U[:, :GESTURES]
    # What the guided directions explain is taken out, so that the blind ones add something new.
    shared = covariance @ guided
    remainder = covariance - shared @ torch.linalg.solve(guided.T @ shared, shared.T)
    basis = torch.cat([guided, _cheapest(remainder, cost, DIMS - GESTURES)], 1)
    return basis @ _cheapest(basis.T @ covariance @ basis, basis.T @ cost @ basis, DIMS)


def _cheapest(covariance: Tensor, cost: Tensor, count: int) -> Tensor:
    whiten = torch.linalg.inv(torch.linalg.cholesky(cost))
    gains, vectors = torch.linalg.eigh(whiten @ covariance @ whiten.T)
    return (whiten.T @ vectors[:, -count:] / gains[-count:].sqrt()).flip(1)


def closed_lips(tracks: list[Tensor], alignments: list[list[Segment]]) -> float:
    """The distance between the lips, in millimetres, that most p, b and m reach in `tracks` (T, 6, 2)."""
    narrowest = []
    for track, segments in zip(tracks, alignments, strict=True):
        gaps = (track[:, 0] - track[:, 1]).norm(dim=1)
        closures = [segment for segment in segments if segment.phone in ("P", "B", "M")]
        narrowest += [gaps[max(start // 2 - 1, 0) : stop // 2 + 1].min() for _, start, stop in closures]
    return round(float(torch.stack(narrowest).quantile(CLOSURES)), 1)


@torch.no_grad()
def build(an4: Path, sentences: int = SENTENCES) -> tuple[Mimicri, MarkerHead]:
    """The tracker's map and head."""
    torch.manual_seed(0)
    recordings = read_an4(an4) + synthesize(sentences)
    whisper = whisper_features()

    def hear(waveform: Tensor) -> Tensor:
        return whisper(waveform[None], torch.tensor([len(waveform)]))[0][0]

    print(f"Encoding {len(recordings)} recordings")
    model = Mimicri(DIMS, frame_rate=whisper.frame_rate, **SPEECH_OPTIONS, kind="linear", cells=1)
    features = [hear(recording.waveform) for recording in recordings]
    model.codebook.place(torch.cat(features[::4]), "linear", 1, model.options)
    features = [model.codebook.standardize(frames)[0] for frames in features]

    def encode(waveform: Tensor) -> Tensor:
        return model.codebook.standardize(hear(waveform))[0]

    def smoothed(frames: Tensor, variance: float) -> Tensor:
        return smooth_path(frames[None], torch.full((1, len(frames)), 1 / variance), model.band)[0]

    print("Aligning")
    alignments = align(recordings, features)
    targets = read_targets()
    movements = [movement(segments, targets)[::2].flatten(1) for segments in alignments]

    print("Perturbing")
    rough = second_moment(features, [frames - smoothed(frames, EQUAL_VARIANCE) for frames in features])
    cost = ROUGHNESS * (rough + rough.T) / 2 + RIDGE * torch.eye(len(rough))
    for change, weight in INVARIANCE.items():
        pairs = zip(recordings[::5], features[::5], strict=True)
        cost += weight * second_moment([changed_features(encode, own.waveform, change) - f for own, f in pairs])

    print("Solving")
    rest = movement([Segment("SIL", 0, 200)], targets)[100].flatten()
    silences = [encode(coloured_noise(int(RATE * (1 + 7 * torch.rand(())))) * (index % 6)) for index in range(SILENCES)]
    heard = features + silences
    wanted = movements + [rest.expand(len(frames), -1) for frames in silences]
    mean = torch.cat(heard).mean(0).double()
    covariance = second_moment(heard) - torch.outer(mean, mean)
    cross = second_moment(heard, wanted) - torch.outer(mean, torch.cat(wanted).mean(0))
    slopes = directions(covariance, cross, cost)
    offset = (model.codebook.centroids - mean) @ slopes
    model.codebook.set_coefficients(torch.cat([offset, slopes]))
    model.codebook.log_variances.fill_(VARIANCE).log_()
    model.eigenvalues = (1 - (slopes.T @ cost @ slopes).diagonal()).float()

    weight = torch.linalg.solve(slopes.T @ (covariance + cost) @ slopes, slopes.T @ cross).float()
    paths = [smoothed(((frames - mean) @ slopes).float(), VARIANCE) for frames in features]
    weight *= RANGE.flatten() / (torch.cat(paths) @ weight).std(0)
    bias = POSTURE.flatten() - torch.cat(paths).mean(0) @ weight
    tracks = [(path @ weight + bias).unflatten(1, (-1, 2)) for path in paths]
    return model, MarkerHead(MARKERS, [0], UNHEARD_GAIN * weight, bias, closed_lips(tracks, alignments))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("an4", type=Path, help="a copy of github.com/cmusphinx/an4")
    parser.add_argument("--output", type=Path, default=MODELS)
    arguments = parser.parse_args()
    model, head = build(arguments.an4)
    an.save(model, arguments.output / MAP_FILE)
    an.save(head, arguments.output / HEAD_FILE)
    shutil.copyfile(arguments.an4 / "LICENSE", arguments.output / "LICENSE-AN4")
    print(f"Wrote the tracker to {arguments.output}")


if __name__ == "__main__":
    main()
