import numpy as np
import pytest

from shapeopt import generate_dataset
from shapeopt.networks.config import TrainingOptions
from shapeopt.networks.training.selection import estimate_intrinsic_dimension, select_architecture


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_intrinsic_dimension_of_a_curved_manifold(dimension):
    rng = np.random.default_rng(0)
    points = np.sin(rng.normal(size=(600, dimension)) @ rng.normal(size=(dimension, 50)) / 4)
    assert estimate_intrinsic_dimension(points) == pytest.approx(dimension, rel=0.2)
    assert estimate_intrinsic_dimension(np.tile(points[:1], (9, 1))) == 0


def test_thin_walls_of_varying_number_get_strokes_and_a_longer_code(tmp_path):
    dataset = generate_dataset(tmp_path / "mixed.h5", family="mixed", count=210)
    config = select_architecture(dataset, TrainingOptions(model="auto", latent="auto")).config
    assert (config.model, config.symmetry) == ("strokes", 2) and config.latent >= 12
    default = select_architecture(dataset, TrainingOptions())
    assert (default.config.model, default.config.latent) == ("field", 5)
    assert f"`latent={config.latent}`" in default.warnings[0].message


def test_two_parameter_plates_get_a_field_and_no_warning(plates):
    config = select_architecture(plates, TrainingOptions(model="auto", latent="auto")).config
    assert config.model == "field" and config.latent <= 8
    assert not select_architecture(plates, TrainingOptions()).warnings
