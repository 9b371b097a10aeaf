import numpy as np
import pytest
import torch

from artnorm_torch.functional.smoothing import Band, Smoother, smooth_path

BAND = Band(8, 50)


def tone(hertz, frames=400):
    return torch.sin(2 * torch.pi * hertz * torch.arange(frames, dtype=torch.float64) / 50 + 1)[None, :, None]


def dense_gain(precisions, band):
    """G as the cross-fade of a Gaussian process's posterior mean in each window, in its covariance form."""
    basis, hop, frames = band.basis("cpu").numpy(), band.hop, len(precisions)
    kernel, taper, gain = basis @ basis.T, np.hanning(2 * hop + 1)[:-1], np.zeros((frames, frames))
    for start in range(-hop, frames, hop):
        rows = np.arange(max(start, 0), min(start + 2 * hop, frames))
        prior, weights = kernel[np.ix_(rows - start, rows - start)], taper[rows - start] * precisions[rows]
        posterior = prior @ np.linalg.solve(np.diag(weights) @ prior + np.eye(len(rows)), np.diag(weights))
        gain[np.ix_(rows, rows)] += taper[rows - start, None] * posterior
    return torch.from_numpy(gain)


@pytest.mark.parametrize("frames", [1, 49, 50, 137])
@pytest.mark.parametrize("band", [BAND, Band(20, 50, knee_hz=2)])
def test_matches_a_dense_gaussian_process(frames, band):
    precisions = 100 * torch.rand(frames, dtype=torch.float64) * (torch.rand(frames) > 0.2)
    gain, smoother = dense_gain(precisions.numpy(), band), Smoother(precisions[None], band)
    labels = torch.randint(5, (frames,))
    values = torch.eye(5, dtype=torch.float64)[labels]
    torch.testing.assert_close(smoother.path(values[None])[0], gain @ values)
    torch.testing.assert_close(smoother.leverage()[0], gain.diagonal())
    explained = values.T @ (precisions[:, None] * gain) @ values
    torch.testing.assert_close(smoother.explained(values[None]), explained)
    torch.testing.assert_close(smoother.explained_by_label(labels[None], 5), explained)


@pytest.mark.parametrize("hertz", [0, 0.3, 4, 8])
def test_the_band_passes_up_to_the_edges(hertz):
    assert (smooth_path(tone(hertz), torch.full((1, 400), 1e4), BAND) - tone(hertz)).abs().max() < 0.01


@pytest.mark.parametrize("hertz", [11, 15, 24])
def test_faster_movement_is_removed(hertz):
    assert smooth_path(tone(hertz), torch.full((1, 400), 100.0), BAND)[:, 25:-25].abs().max() < 0.05


def test_is_local():
    means, precisions = torch.randn(1, 400, 2), torch.ones(1, 400)
    changed = means.index_fill(1, torch.arange(300, 400), 9.0)
    assert torch.equal(*(smooth_path(m, precisions, BAND)[:, : 300 - 2 * BAND.hop] for m in (means, changed)))


def test_gradients():
    means, precisions = (
        torch.randn(2, 30, 1).double().requires_grad_(),
        (torch.rand(2, 30) + 1).double().requires_grad_(),
    )
    assert torch.autograd.gradcheck(lambda *inputs: smooth_path(*inputs, Band(20, 50)), (means, precisions))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((25, 50), "Nyquist"), ((30, 50), "Nyquist"), ((0, 50), "at least"), ((8, 0), "frame_rate"), ((8, 50, 0), "knee")],
)
def test_bad_bands_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Band(*arguments)
