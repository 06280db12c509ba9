"""Identifies where a study's shapes come from, without building anything."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapeopt.study.config import EncodingTable, ShapesTable

DEFAULT_ENCODER = "encoder.safetensors"
DEFAULT_DATASET = "dataset.h5"


@dataclass(frozen=True, kw_only=True)
class ShapeSource:
    """What is known of a study's shapes before its design space is built.

    Attributes:
        family: Name of the family behind them, if any.
        units: Their length unit, if an encoder or dataset states it.
        implicit_file: The encoder or dataset that is used only because it lies beside the study.
        is_default: Whether nothing names any shapes, so that the problem's own are used.
    """

    family: str | None = None
    units: str | None = None
    implicit_file: Path | None = None
    is_default: bool = False


def find_shape_source(shapes: ShapesTable, encoding: EncodingTable, directory: Path) -> ShapeSource:
    """Identify the source from a study's keys and the headers of the files that it uses.

    Args:
        shapes: The study's table.
        encoding: The study's table.
        directory: The study's directory, which may hold a default encoder or dataset.
    """
    if encoding.encoder is not None:
        return _describe_source(encoding.encoder)
    if shapes.family:
        from shapeopt.planning.families import get_family_name

        return ShapeSource(family=get_family_name(shapes.family))
    if shapes.drawings:
        return ShapeSource()
    if shapes.dataset:
        return _describe_source(shapes.dataset, is_dataset=True)
    default_names = {
        "parametric": [],
        "dct": [DEFAULT_DATASET],
        "pca": [DEFAULT_DATASET],
        "vsvae": [DEFAULT_ENCODER, DEFAULT_DATASET],
    }
    for name in default_names.get(encoding.kind or "", [DEFAULT_ENCODER]):
        if (directory / name).exists():
            is_dataset = name == DEFAULT_DATASET
            return _describe_source(directory / name, is_dataset=is_dataset, is_implicit=True)
    return ShapeSource(is_default=True)


def _describe_source(
    source: Any, *, is_dataset: bool = False, is_implicit: bool = False
) -> ShapeSource:
    implicit_file = source if is_implicit else None
    if isinstance(source, Path) and not is_dataset:
        from shapeopt.networks.serialization import describe_model

        model = describe_model(source)
        return ShapeSource(
            family=model["family"], units=model["units"], implicit_file=implicit_file
        )
    if is_dataset:
        from shapeopt.dataset.format import Dataset

        source = Dataset(source)
    return ShapeSource(
        family=getattr(source, "attributes", {}).get("family"),
        units=getattr(getattr(source, "frame", None), "units", None),
        implicit_file=implicit_file,
    )
