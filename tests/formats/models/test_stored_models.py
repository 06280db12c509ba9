"""One model of each kind in format 1, with what the release that wrote them computed.

`expected.npz` holds, for each model, two images, their codes, the shapes that those codes decode
to, and the encoding's identity. Never write these files again.
"""

from pathlib import Path

import numpy as np
import pytest
import shapely

from shapeopt.encodings.latent import LatentEncoding
from shapeopt.networks.model import Model

DIRECTORY = Path(__file__).parent
FACTORY = f"{DIRECTORY / 'custom_network.py'}:build_network"
NAMES = (
    *("field", "strokes", "pixel", "pixel-group", "vae", "cvae"),
    *("vsvae", "segment-vae", "custom"),
)


@pytest.fixture(params=NAMES)
def stored(request):
    """The model, and the arrays that the release computed with it."""
    with np.load(DIRECTORY / "expected.npz") as file:
        prefix = f"{request.param}/"
        expected = {key.removeprefix(prefix): file[key] for key in file if key.startswith(prefix)}
    return Model.load(DIRECTORY / f"{request.param}.safetensors", FACTORY), expected


def test_codes_decode_to_the_same_shapes(stored):
    model, expected = stored
    for shape, wkb in zip(model.decode(expected["codes"]), expected["shapes"], strict=True):
        polygons = shapely.from_wkb(wkb.decode())
        assert shape.regions == len(polygons.geoms)
        assert (shape.polygons ^ polygons).area < 1e-4 * polygons.area


def test_images_encode_to_the_same_codes(stored):
    model, expected = stored
    trials = model.run_trials(expected["images"], expected.get("labels"))
    assert trials[0][1].numpy() == pytest.approx(expected["first_trial_codes"], abs=1e-3)


def test_identity_is_unchanged_so_that_runs_resume(stored):
    model, expected = stored
    assert LatentEncoding(model).identity == expected["identity"]
