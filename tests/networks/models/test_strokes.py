import numpy as np
import pytest
import shapely
import torch

from shapeopt.geometry.frame import Frame
from shapeopt.geometry.outline import compute_outline_distances
from shapeopt.geometry.raster import rasterise
from shapeopt.networks.models.strokes import StrokeAutoencoder

FRAME = Frame(-256, 256, 1, 512)
HALF_TURN = torch.tensor([-1, -1, 1, 1])


@pytest.fixture
def network():
    torch.manual_seed(0)
    return StrokeAutoencoder(1, 3, 512, width=8, strokes=3, controls=6, symmetry=2, max_symmetry=3)


@pytest.fixture
def controls():
    """Two straight strokes of radius 4 and an absent one, at constant speed along each."""
    fractions = torch.tensor([0, 1 / 9, 1 / 3, 2 / 3, 8 / 9, 1])[:, None]
    ends = torch.tensor([[[30.0, 20], [220, -10]], [[-40, 90], [60, 170]], [[0, 0], [9, 9]]])
    values = torch.cat([ends[:, :1].lerp(ends[:, 1:], fractions), torch.full((3, 6, 2), 4.0)], 2)
    values[..., 3] = torch.tensor([[20], [20], [-20]])
    return values


def build_output(controls, hub_radius=-4.0, order=2):
    return torch.cat([controls.flatten(), torch.tensor([hub_radius, order])])


def test_loss_is_invariant_to_the_order_copy_and_direction_of_strokes(network, controls):
    shape = network.build_shape(build_output(controls), FRAME)
    assert shape.regions == 4
    batch = network.build_batch(
        torch.tensor(network.prepare_record(rasterise(shape, FRAME), 0))[None]
    )
    variants = controls, controls[[2, 0, 1]].flip(1) * HALF_TURN, controls + torch.eye(4)[1] * 5
    same, reordered, shifted = (
        float(network.compute_losses((build_output(variant)[None],), batch)) for variant in variants
    )
    assert same < 2.5 and reordered == pytest.approx(same, abs=0.01) and shifted > 9


@pytest.mark.parametrize(("order", "hub_radius", "region_count"), [(2, -4.0, 4), (3, 15.0, 4)])
def test_distances_agree_with_the_drawn_outline(network, controls, order, hub_radius, region_count):
    controls[0, 2:4, 1] -= 25
    output = build_output(controls, hub_radius, order)
    shape = network.build_shape(output, FRAME)
    assert shape.regions == region_count
    rng = np.random.default_rng(0)
    points = rng.choice(np.vstack(shape.rings()), 400) + rng.normal(0, 2, (400, 2))
    signs = np.where(shapely.contains_xy(shape.polygons, points), -1, 1)
    queries = torch.tensor(FRAME.to_pixels(points)[None] / 512).float()
    actual = network.compute_distances(output[None], queries)[0].numpy()
    assert actual == pytest.approx(signs * compute_outline_distances(points, shape), abs=0.15)


def test_descriptors_depend_on_the_drawn_walls_alone(network, controls):
    reordered = controls[[2, 1, 0]].flip(1) * HALF_TURN
    hidden, near, far, thicker = (controls.clone() for _ in range(4))
    hidden[2, :, :3] += 30
    near[0, :, 1] += 5
    far[0, :, 1] += 50
    thicker[0, :, 2] += 4
    network.decode = lambda outputs: outputs
    variants = (controls, reordered, hidden, near, far, thicker)
    descriptors = network.compute_descriptors(torch.stack(list(map(build_output, variants))))
    _, reordered, hidden, near, far, thicker = (descriptors - descriptors[0]).norm(dim=1)
    assert max(reordered, hidden) < near / 1000 and near < far / 5 and thicker > near


def test_strokes_learn_a_family_of_thin_walls(cli, no_picture):
    cli("generate-dataset", "--family", "elliptical", "--count", 100, "--size", 256)
    options = ["--model", "strokes", "--symmetry", 2, "--strokes", 2, "--width", 16, "--T", 2]
    result = cli("train-encoder", *options, "--epochs", 30, "--test-images", 8, "--json").json
    assert result["test"]["outline_p95"] < 3 and result["test"]["nms"] < 8
