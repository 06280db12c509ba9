import json
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from shapeopt.errors import InputError
from shapeopt.geometry.frame import Frame
from shapeopt.networks.config import ModelConfig
from shapeopt.networks.model import Model
from shapeopt.networks.registry import BUILT_IN_NETWORKS
from shapeopt.networks.serialization import _CONFIG_FIELDS, Header


@pytest.mark.parametrize("name", BUILT_IN_NETWORKS)
def test_every_tensor_has_an_explicit_stored_name_and_survives_a_round_trip(name, tmp_path):
    config = ModelConfig(model=name, T=2, latent=3, grid=8 if name == "field" else None)
    model = Model(Header(config=config, frame=Frame(0, 0, 1, 16), class_count=2))
    attributes = {key.partition(".")[0] for key in model.network.state_dict()}
    assert attributes == model.network.stored_prefixes.keys()
    model.save(tmp_path / "model.safetensors")
    loaded = Model.load(tmp_path / "model.safetensors")
    assert (loaded.header, loaded.digest) == (model.header, model.digest)


def test_every_config_field_has_a_stored_key():
    assert set(_CONFIG_FIELDS.values()) == set(ModelConfig.model_fields)


def test_truncated_file_is_refused(trained, tmp_path):
    path = tmp_path / "bad.safetensors"
    path.write_bytes(trained.path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        Model.load(path)


@pytest.mark.parametrize(
    ("metadata", "expected_text"),
    [
        (None, "not a shapeopt model"),
        ({"shapeopt": "{}", "format_version": "99"}, "upgrade"),
        ({"shapeopt": "[1]", "format_version": "2"}, "damaged header"),
        ({"shapeopt": "{", "format_version": "1"}, "damaged header"),
    ],
)
def test_foreign_later_and_damaged_headers_are_refused(tmp_path, metadata, expected_text):
    save_file({"weight": np.zeros(3)}, path := tmp_path / "bad.safetensors", metadata)
    with pytest.raises(InputError, match=expected_text):
        Model.load(path)


def test_model_is_described_without_torch(trained):
    code = (
        "import json, pathlib, sys; from shapeopt.networks.serialization import describe_model; "
        "print(json.dumps(describe_model(pathlib.Path(sys.argv[1])))); "
        "assert 'torch' not in sys.modules"
    )
    document = json.loads(subprocess.check_output([sys.executable, "-c", code, trained.path]))
    assert [document[key] for key in ("family", "latent", "T", "units")] == ["plate", 3, 3, "mm"]
