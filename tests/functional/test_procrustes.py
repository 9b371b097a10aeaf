import pytest
import roma
import torch

from artnorm_torch.functional.procrustes import procrustes, turn


@pytest.mark.parametrize("per_marker", [False, True])
@pytest.mark.parametrize("mirror", [1, -1])
def test_agrees_with_roma(per_marker, mirror):
    source = (torch.randn(200, 4, 2) + 20 * torch.randn(4, 2) + 100).double()
    target = turn(source, torch.tensor([0.8, 0.3])) * torch.tensor([mirror, 1]) + torch.randn(200, 4, 2)
    gain, start, end = procrustes(source, target, per_marker)
    x, y = (side - side.mean(0) if per_marker else side for side in (source, target))
    rotation, translation, scale = roma.rigid_points_registration(x.view(-1, 2), y.view(-1, 2), compute_scaling=True)
    expected = scale * x @ rotation.T + translation + (target.mean(0) if per_marker else 0)
    torch.testing.assert_close(turn(source - start, gain) + end, expected)


def test_gradient_is_right_where_singular_values_repeat():
    square = torch.tensor([[[1.0, 0]], [[0, 1]], [[-1, 0]], [[0, -1]]], dtype=torch.float64)
    assert torch.autograd.gradcheck(procrustes, (square.clone().requires_grad_(), square.clone().requires_grad_()))


def test_a_still_source_is_only_moved():
    target = torch.randn(9, 2, 2)
    gain, _, end = procrustes(torch.full((9, 2, 2), 31.7), target, per_marker=True)
    assert gain.tolist() == [1, 0]
    torch.testing.assert_close(end, target.mean(0))
