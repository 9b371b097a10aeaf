"""Inputs for timing normalization."""

from functools import cache, partial

import numpy as np
import scipy.optimize
import scipy.spatial
import torch
from benchmarks.case import Case
from torch import Tensor

import artnorm_torch as an
from artnorm_torch.functional.kmeans import kmeans, nearest
from artnorm_torch.normalization.fitting import Fit, prepare_normalizer

MOST_DENSE_DISTANCES = 2**28  # a dense peer takes the frames in pieces of this size, or it would run out of memory


def synthesizer(frames: int, units: int, device: str = "cpu", fused: bool = False, peers: bool = True) -> Case:
    """Forward, and backward to the queries, with 7 markers and 13 features. The peers get z-scored inputs."""
    queries = torch.randn(frames, 7, 2, device=device, requires_grad=True)
    places, features = torch.randn(units, 7, 2, device=device), torch.randn(units, 13, device=device)
    flat, direction = places.flatten(1), torch.randn(frames, 13, device=device)

    def with_cdist(points: Tensor) -> Tensor:
        return (-4 * torch.cdist(points.flatten(1), flat).log()).softmax(1) @ features

    def dense(points: Tensor) -> Tensor:
        points = points.flatten(1)
        weights = (points.square().sum(1, keepdim=True) + flat.square().sum(1) - 2 * points @ flat.T).clamp(1e-7) ** -2
        return weights @ features / weights.sum(1, keepdim=True)

    def keops(points: Tensor) -> Tensor:
        from pykeops.torch import Vi, Vj

        terms = Vj(torch.nn.functional.pad(features, (0, 1), value=1.0))
        sums = (terms / Vi(points.flatten(1)).sqdist(Vj(flat)).square()).sum(1)
        return sums[:, :-1] / sums[:, -1:]

    def both_ways(forward: torch.nn.Module, rows: int = frames) -> None:
        for part, gradient in zip(queries.split(rows), direction.split(rows), strict=True):
            torch.autograd.grad(forward(part), part, gradient)

    pieces = partial(both_ways, rows=MOST_DENSE_DISTANCES // units)
    others = {
        "cdist": partial(pieces, with_cdist),
        "dense": partial(pieces, dense),
        "PyKeOps": partial(both_ways, keops),
    }
    others["torch.compile"] = partial(pieces, torch.compile(dense)) if peers else None
    return Case(partial(both_ways, an.SoftKNNSynthesizer(places, features, fused=fused)), others if peers else {})


def analysis_by_synthesis(sentences: int) -> Case:
    """From the classical solution, with the same pairs and units. The peer, the paper's way, stops at our loss.

    That loss is over every pair of frames. The peer fits on them all, as the paper does; we fit on a sample.
    """
    prepared = prepare_normalizer(_speakers(2, sentences), "F1", "M1", "synthesis")
    layer, start = prepared.objective.loss.synthesizer, prepared.normalizer.transform
    source, target = prepared.pair.positions(prepared.pair.pairing)
    tensors = source, layer(target), start.centre, layer.mean, layer.deviation, layer.units, layer.features
    source, goal, centre, mean, deviation, units, features = (tensor.double().numpy() for tensor in tensors)
    points, units = (source - centre) @ [1, 1j], ((units - mean) / deviation).reshape(len(units), -1)
    first = torch.cat([start.gain, start.shift.flatten()]).detach().double().numpy()
    losses = {}

    def loss(x: np.ndarray) -> float:
        moved = (x[0] + 1j * x[1]) * points + x[2::2] + 1j * x[3::2]
        queries = ((np.stack([moved.real, moved.imag], -1) - mean) / deviation).reshape(len(moved), -1)
        weights = scipy.spatial.distance.cdist(queries, units, "sqeuclidean") ** -2
        return np.linalg.norm(weights @ features / weights.sum(1, keepdims=True) - goal, axis=1).mean()

    def ours() -> np.ndarray:
        transform = Fit(prepared.pair, "synthesis", prepared.options).run().transform
        return torch.cat([transform.gain, transform.shift.flatten()]).detach().double().numpy()

    def stop_at_ours(intermediate_result: scipy.optimize.OptimizeResult) -> None:
        if intermediate_result.fun <= losses["ours"]:
            raise StopIteration

    def paper() -> None:
        losses["peer"] = scipy.optimize.minimize(loss, first, method="BFGS", callback=stop_at_ours).fun

    losses["ours"] = loss(ours())
    return Case(ours, {"NumPy + BFGS": paper}, lambda _: "loss {ours:.3f}, peer's {peer:.3f}".format(**losses))


def procrustes(frames: int) -> Case:
    """The classical least-squares fit, with 7 markers."""
    import roma

    source, target = torch.randn(2, frames, 7, 2) + 20 * torch.randn(7, 2)
    first, second = source.view(-1, 2), target.view(-1, 2)
    peers = {
        "roma": partial(roma.rigid_points_registration, first, second, compute_scaling=True),
        "scipy": partial(scipy.spatial.procrustes, second.numpy(), first.numpy()),
    }
    return Case(partial(an.ClassicalProcrustes().fit, source, target), peers)


def clustering(frames: int, count: int) -> Case:
    """Z-scored positions and MFCCs. Each gets the fewest iterations, up to 40, that come within 1% of our tenth's."""
    import faiss
    from sklearn.cluster import KMeans

    speech = prepare_normalizer(_speakers(2, frames // 180), "F1", "F1", "shift").pair.source
    points = torch.cat([speech.standard_positions, speech.standard_mfccs], 1)[:frames]

    def inertia(centres: np.ndarray | Tensor) -> float:
        centres = torch.as_tensor(centres)
        return float((points - centres[nearest(points, centres)]).square().sum())

    def with_faiss(iterations: int) -> np.ndarray:
        model = faiss.Kmeans(
            points.shape[1], count, niter=iterations, min_points_per_centroid=1, max_points_per_centroid=frames
        )
        model.train(points.numpy())
        return model.centroids

    def with_scikit_learn(iterations: int) -> np.ndarray:
        return KMeans(count, max_iter=iterations, random_state=0).fit(points.numpy()).cluster_centers_

    def with_ours(iterations: int) -> Tensor:
        return kmeans(points, count, iterations)[0]

    goal, calls, notes = inertia(with_ours(10)), {}, []
    for name, fit in {"ours": with_ours, "faiss": with_faiss, "scikit-learn": with_scikit_learn}.items():
        for iterations in (2, 3, 4, 5, 7, 10, 20, 40):
            if (ratio := inertia(fit(iterations)) / goal) < 1.01:
                calls[name] = partial(fit, iterations)
                break
        else:
            notes.append(f"{name} stays at {ratio:.2f}× the inertia")
    return Case(calls.pop("ours"), calls, lambda _: "; ".join(notes))


def fit(sentences: int, method: str, device: str = "cpu") -> Case:
    """`fit_normalizer`, from waveforms in memory. A GPU's peer is the CPU."""
    on = partial(an.fit_normalizer, _speakers(2, sentences), "F1", "M1", method)
    return Case(partial(on, device), {} if device == "cpu" else {"the CPU": partial(on, "cpu")})


def space(speakers: int) -> Case:
    """`fit_speaker_space` with default settings, on 30 s a speaker."""
    return Case(partial(an.fit_speaker_space, _speakers(speakers, 15)), {})


@cache
def _speakers(speakers: int, sentences: int) -> an.Corpus:
    return an.Corpus(an.load_corpus("simulated", speakers=speakers, sentences=sentences))
