import numpy as np
import pytest
import torch

from shapeopt.networks.features.streams import compute_streams, invert_streams


@pytest.fixture(params=range(3))
def drawings(request):
    return torch.from_numpy(np.random.default_rng(request.param).normal(size=(6, 11, 4)))


def list_changed_streams(drawings, moved_points):
    before = compute_streams(drawings)
    after = compute_streams(torch.view_as_real(moved_points).reshape(6, 11, 4))
    pairs = zip(before._fields, before, after, strict=True)
    return [name for name, a, b in pairs if not torch.allclose(a, b, atol=1e-6)]


def test_streams_determine_the_drawing(drawings):
    assert torch.allclose(invert_streams(compute_streams(drawings)), drawings, atol=1e-6)
    assert not invert_streams(compute_streams(0 * drawings)).any()


def test_each_transformation_changes_one_stream(drawings):
    points = torch.view_as_complex(drawings.view(6, 22, 2))
    centre = points.mean(1, keepdim=True)
    offsets = points - centre
    assert list_changed_streams(drawings, points + (2 - 1j)) == ["translation"]
    assert list_changed_streams(drawings, centre + offsets * 0.3) == ["scale"]
    assert list_changed_streams(drawings, centre + offsets * np.exp(2j)) == ["rotation"]
    # An equal shift of the first and the last point does not rotate the drawing.
    deformed = offsets.clone()
    deformed[:, [0, -1]] += 0.7j
    deformed -= deformed.mean(1, keepdim=True)
    deformed *= (offsets.norm(dim=1) / deformed.norm(dim=1))[:, None]
    assert list_changed_streams(drawings, centre + deformed) == ["deformation"]
