"""Small datasets of plates with a hole, and a model trained on one of them."""

import numpy as np
import pytest
import shapely

from shapeopt.dataset.build import write_dataset
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.networks.training import job, train_encoder

FRAME = Frame(100, 50, 1.0, 64, "mm")


@pytest.fixture(scope="session")
def build_plate():
    """Builds a thick part with a hole above its middle, far from the origin."""

    def build_shape(half_width, hole_radius):
        outline = shapely.box(137 - half_width, 3, 127 + half_width, 33).buffer(5)
        return Shape.of(outline - shapely.Point(130, 22).buffer(hole_radius), "mm")

    return build_shape


def write_plates(path, frame, build_plate):
    rows = np.random.default_rng(0).uniform((12, 4), (28, 8), (100, 2))
    return write_dataset(
        path,
        frame,
        rows,
        lambda row: rasterise(build_plate(*row), frame),
        labels=(rows[:, 0] > 20).astype(int),
        attributes={"family": "plate"},
    )


@pytest.fixture(scope="session")
def plates(tmp_path_factory, build_plate):
    return write_plates(tmp_path_factory.mktemp("data") / "plates.h5", FRAME, build_plate)


@pytest.fixture(scope="session")
def small_plates(tmp_path_factory, build_plate):
    return write_plates(
        tmp_path_factory.mktemp("data") / "small.h5", FRAME.resized(28), build_plate
    )


@pytest.fixture(scope="session")
def trained(plates):
    output = plates.path.with_name("plates.safetensors")
    return train_encoder(plates, output, latent=3, width=16, epochs=50)


@pytest.fixture
def no_picture(monkeypatch):
    monkeypatch.setattr(job, "write_training_picture", lambda *_: None)
