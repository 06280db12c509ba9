"""Custom networks: factories, `Autoencoder` subclasses, and plug-ins."""

import runpy
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

import shapeopt
from shapeopt.networks import registry
from shapeopt.networks.models.field import FieldAutoencoder

SOURCE = """
import numpy as np
from torch import nn

from shapeopt.networks.base import Autoencoder


def build_module(T, latent, size):
    module = nn.Module()
    module.encode = nn.Sequential(nn.Flatten(), nn.Linear(T * size**2, latent))
    module.decode = nn.Sequential(nn.Linear(latent, size**2), nn.Unflatten(1, (1, size, size)))
    return module


class HalfSize(Autoencoder):
    def __init__(self, T, latent, size):
        super().__init__(T, latent, size)
        self.encoder = nn.Linear(T * (size // 2) ** 2, latent)
        self.decoder = nn.Linear(latent, (size // 2) ** 2)

    def prepare_record(self, image, label):
        return image[::2, ::2].ravel() / np.float32(255)

    def build_batch(self, records, rng=None):
        return (records,)

    def forward(self, stack):
        z = self.encoder(stack)
        return self.decode(z), z

    def decode(self, z):
        return self.decoder(z)

    def render_image(self, output):
        return np.kron(output.view(self.size // 2, -1).clamp(0, 1).numpy(), np.ones((2, 2)))
"""


@pytest.fixture(autouse=True)
def source_file(tmp_path, monkeypatch, no_picture):
    monkeypatch.chdir(tmp_path)
    Path("custom.py").write_text(SOURCE)


@pytest.mark.parametrize("name", ["build_module", "HalfSize"])
@pytest.mark.parametrize("as_object", [False, True])
def test_custom_network_trains_and_loads_only_when_named_again(small_plates, name, as_object):
    factory = runpy.run_path("custom.py")[name] if as_object else f"custom.py:{name}"
    result = shapeopt.train_encoder(small_plates, model=factory, T=2, epochs=40, test_images=4)
    encoder = shapeopt.load_encoder(result, factory)
    [decoded], original = encoder.decode(encoder.encode(small_plates[0])), small_plates.get_shape(0)
    assert (decoded.polygons & original.polygons).area > 0.7 * original.area
    Path("custom.py").write_text("raise SystemExit")
    with pytest.raises(shapeopt.InputError, match=f"factory=.*:{name}"):
        shapeopt.load_encoder(result)


def test_custom_network_drives_evolve_and_compare(cli, small_plates):
    Path("s.toml").write_text('[objectives]\nmaximize = "ixx"\n[evaluator]\nname = "section"')
    data, network = ("--data", small_plates.path), ("--model", "custom.py:build_module", "--json")
    assert cli("train-encoder", *data, "--epochs", 40, *network).status == 0
    benchmark = ("compare", "search", "s.toml", "--solves", 12, "--seeds", 1, "--family", "i-beam")
    for command in (
        ("evolve", "s.toml", "--generations", 2, "--workers", 1),
        ("compare", "compression", *data, "--count", 1),
        (*benchmark, "--search", "rrae", "--search", "random", "--workers", 1),
    ):
        assert cli(*command).is_input_error("custom.py:build_module")
        assert cli(*command, *network).json


def test_plug_in_network_is_found_by_name_and_needs_no_factory(small_plates, monkeypatch):
    monkeypatch.syspath_prepend(Path("custom.py").rename("half_size_plug_in.py").parent.resolve())
    point = EntryPoint("half", "half_size_plug_in:HalfSize", registry.PLUG_IN_GROUP)
    monkeypatch.setattr(registry, "entry_points", lambda group: [point])
    result = shapeopt.train_encoder(small_plates, model="half", epochs=40, test_images=1)
    assert type(shapeopt.load_encoder(result).model.network).__name__ == "HalfSize"


def test_built_in_class_is_stored_under_its_name_and_an_instance_is_refused():
    assert registry.find_network(FieldAutoencoder)[0] == "field"
    with pytest.raises(shapeopt.InputError, match="not an instance of FieldAutoencoder"):
        registry.find_network(FieldAutoencoder(1, 2, 32))
