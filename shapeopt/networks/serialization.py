"""The model file: safetensors, with one JSON document in its metadata. This needs no torch.

The stored keys are spelled out here, and the tensors' names in each network's `stored_prefixes`,
so that renaming a field or an attribute never changes a file.
"""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from shapeopt.errors import InputError
from shapeopt.files import require_file, require_version, write_atomically
from shapeopt.geometry.frame import Frame
from shapeopt.networks.config import ModelConfig

FORMAT_VERSION = 2
EXAMPLES_KEY = "examples"

type Arrays = Mapping[str, NDArray[Any]]

# Stored key -> field of `ModelConfig`.
_CONFIG_FIELDS = {
    "model": "model",
    "T": "T",
    "latent": "latent",
    "width": "width",
    "noise": "noise",
    "grid": "grid",
    "strokes": "strokes",
    "controls": "controls",
    "symmetry": "symmetry",
    "max_symmetry": "max_symmetry",
    "norm": "norm",
    "loss": "loss",
    "segments": "segments",
    "source": "source",
    "weight_decay": "weight_decay",
}
_FORMAT_1_CONTROL_COUNT = 6
_FORMAT_1_INPUT_CHANNELS = 16


@dataclass(kw_only=True)
class Header:
    """The content of a model file apart from its arrays.

    Attributes:
        config: The network's architecture.
        frame: Where the dataset's images lie in the plane.
        class_count: The number of distinct labels of the dataset; 0 without labels.
        attributes: The dataset's attributes, such as `family`.
        training: A JSON record of the training: its length, test scores and loss curve.
        format_version: The format of the file from which the header was read.
    """

    config: ModelConfig
    frame: Frame
    class_count: int = 0
    attributes: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict, repr=False)
    format_version: int = FORMAT_VERSION


def write_model(path: Path, header: Header, arrays: Arrays) -> None:
    """Write a model file atomically, in the current format."""
    frame = header.frame
    document = {
        "design": serialise_config(header.config),
        "frame": {
            "left": frame.left,
            "top": frame.top,
            "pixel": frame.pixel,
            "size": frame.size,
            "units": frame.units,
        },
        "classes": header.class_count,
        "attributes": header.attributes,
        "training": header.training,
    }
    metadata = {"format_version": str(FORMAT_VERSION), "shapeopt": json.dumps(document)}
    with write_atomically(path) as partial_path:
        partial_path.write_bytes(save(dict(arrays), metadata))


def read_model(path: Path) -> tuple[Header, dict[str, NDArray[Any]]]:
    """Return a model file's header, and its arrays as they are stored.

    Raises:
        InputError: If the file is missing, damaged, foreign or from a later release.
    """
    with _open_model(path) as (header, file):
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def migrate_weights(header: Header, weights: Arrays) -> Arrays:
    """Return stored weights as the current networks need them. The decoded shapes do not change.

    In format 1, the encoder of `field` and `strokes` had input channels for the residuals, which
    were zero in the first trial; and `strokes` had no linear path, hub or learned minimum radius.
    """
    if header.format_version > 1 or header.config.model not in ("field", "strokes"):
        return weights
    migrated = dict(weights)
    migrated["encoder.0.weight"] = weights["encoder.0.weight"][:, :_FORMAT_1_INPUT_CHANNELS]
    if header.config.model == "strokes":
        output_count, hidden_count = weights["trunk.2.weight"].shape
        migrated |= {
            "skip.weight": np.zeros((output_count, header.config.latent), np.float32),
            "hub.weight": np.zeros((1, hidden_count), np.float32),
            "hub.bias": np.full(1, -1, np.float32),
            "min_radius": np.ones((), np.float32),
        }
    return migrated


def serialise_config(config: ModelConfig) -> dict[str, int | float | str]:
    """Return the fields of `config` that are set, under their stored keys."""
    values = {key: getattr(config, name) for key, name in _CONFIG_FIELDS.items()}
    return {key: value for key, value in values.items() if value is not None}


def describe_model(path: Path) -> dict[str, Any]:
    """Return the JSON document that `shapeopt inspect` prints for a model file."""
    with _open_model(path) as (header, file):
        shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    example_count = shapes.pop(EXAMPLES_KEY, [0])[0]
    return {
        "kind": "model",
        **serialise_config(header.config),
        "weights": sum(math.prod(shape) for shape in shapes.values()),
        "bytes": path.stat().st_size,
        "examples": example_count,
        "size": header.frame.size,
        "pixel": header.frame.pixel,
        "units": header.frame.units,
        "family": header.attributes.get("family"),
        "attributes": header.attributes,
        "training": header.training,
    }


@contextmanager
def _open_model(path: Path) -> Iterator[tuple[Header, Any]]:
    require_file(path, "model")
    try:
        with safe_open(path, "numpy") as file:
            yield _parse_header(path, file.metadata() or {}), file
    except SafetensorError as error:
        raise InputError(f"{path} is not a model, or is truncated or damaged: {error}") from None


def _parse_header(path: Path, metadata: Mapping[str, str]) -> Header:
    if "shapeopt" not in metadata or not metadata.get("format_version", "").isdecimal():
        raise InputError(f"{path} is a safetensors file, but not a shapeopt model")
    version = int(metadata["format_version"])
    require_version(path, version, FORMAT_VERSION)
    try:
        document = json.loads(metadata["shapeopt"])
        fields = {_CONFIG_FIELDS[key]: value for key, value in document["design"].items()}
        if version == 1 and fields["model"] == "strokes":
            fields["controls"] = _FORMAT_1_CONTROL_COUNT
        frame = document["frame"]
        return Header(
            config=ModelConfig(**fields),
            frame=Frame(
                left=float(frame["left"]),
                top=float(frame["top"]),
                pixel=float(frame["pixel"]),
                size=int(frame["size"]),
                units=str(frame["units"]),
            ),
            class_count=int(document["classes"]),
            attributes=dict(document["attributes"]),
            training=dict(document["training"]),
            format_version=version,
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{path} has a damaged header: {reason}") from None
