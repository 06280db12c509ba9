"""Encoding and decoding a user's images and drawings."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from shapeopt.api.load_encoder import load_encoder
from shapeopt.arrays import UInt8Array
from shapeopt.cad import IMAGE_SUFFIXES, read_drawing
from shapeopt.cad.config import ReadConfig
from shapeopt.dataset.drawings import align_to_datum
from shapeopt.encodings.latent import EncoderSource, LatentEncoding
from shapeopt.errors import InputError
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.networks.metrics import compute_image_errors
from shapeopt.networks.plots.recovery import write_recovery_picture
from shapeopt.networks.registry import NetworkFactory
from shapeopt.outputs import OutputDirectory
from shapeopt.problems.registry import create_default_problem
from shapeopt.units import UNSPECIFIED

SEGMENTS_SUFFIX = ".segments.png"
MIN_WHITE_LEVEL = 250
MAX_RELATIVE_L1 = 0.5  # Of the material's area. A larger error gets a warning.

type ShapeSource = Shape | os.PathLike[str] | str


@dataclass(frozen=True, kw_only=True)
class Reconstruction:
    """One reconstructed input. The errors are against the image that the encoder saw.

    Attributes:
        file: The input's path; `shape-1`, `shape-2`, ... for Shapes.
        image: The path of the reconstructed image.
        z: The code.
        nms: 100 (1 - MS-SSIM); None for images under 161 pixels.
        l1: The mean absolute error of the pixels, which run from 0 to 1.
        warnings: Caveats on reading, placing or reconstructing the input.
        segment_error: With `shrink`, the mean error of the recovered end points, in pixels.
    """

    file: str
    image: str
    z: list[float] = field(repr=False)
    nms: float | None
    l1: float
    warnings: list[str]
    segment_error: float | None = None


def reconstruct_files(
    sources: ShapeSource | Sequence[ShapeSource],
    encoder: EncoderSource | None,
    folder: os.PathLike[str] | str,
    factory: str | NetworkFactory | None = None,
    reading: ReadConfig | None = None,
    force: bool = False,
    shrink: float | None = None,
) -> list[Reconstruction]:
    """Encode and decode each source, and write `<stem>.png` with the material white.

    Nothing is written if any input is unusable.

    Args:
        sources: Image files, drawing files or Shapes.
        encoder: An encoder or its file; None for the shipped rotor model.
        folder: The output directory.
        factory: The custom network of an encoder that was trained with one.
        reading: How the files are read.
        force: Whether to replace the images of an earlier call.
        shrink: For a vsvae, the fraction of its length to which each segment is shortened before
            encoding. `<stem>.segments.png` then shows the segments.

    Returns:
        One result per source.

    Raises:
        InputError: If a source is unusable, or an output would replace another file.
    """
    source_list = [sources] if isinstance(sources, Shape | os.PathLike | str) else sources
    items = [source if isinstance(source, Shape) else Path(source) for source in source_list]
    labels = [Path(f"shape-{n}") if isinstance(s, Shape) else s for n, s in enumerate(items, 1)]
    outputs = OutputDirectory(folder, inputs=[item for item in items if isinstance(item, Path)])
    labels_by_stem: dict[str, Path] = {}
    for label in labels:
        if (other := labels_by_stem.setdefault(label.stem.casefold(), label)) != label:
            raise InputError(f"{other} and {label} would both be written to {label.stem}.png")
    suffixes = (".png", SEGMENTS_SUFFIX) if shrink else (".png",)
    names = [label.stem + suffix for label in labels for suffix in suffixes]
    outputs.check_writable(map(glob.escape, names), force=force)
    encoding = load_encoder(encoder, factory)
    if shrink is not None and not 0 < shrink <= 1:
        raise InputError(f"`shrink` must be above 0 and at most 1, not {shrink}")
    if shrink and encoding.kind != "vsvae":
        raise InputError(f"`shrink` shortens line segments, and {encoding.path} is no vsvae")
    inputs = [
        _read_image(item, str(label), encoding, reading or ReadConfig())
        for item, label in zip(items, labels, strict=True)
    ]

    model, results = encoding.model, []
    for label, (image, warnings) in zip(labels, inputs, strict=True):
        if shrink:
            with outputs.write_file(label.stem + SEGMENTS_SUFFIX) as path:
                codes, segment_error = write_recovery_picture(model, image, shrink, path)
        else:
            codes, segment_error = model.encode([image]), None
        rendered, original = model.render_images(codes), image[None] / 255
        nms, l1 = (float(errors[0]) for errors in compute_image_errors(original, rendered))
        if l1 > MAX_RELATIVE_L1 * original.mean():
            warnings.append(
                "the reconstruction is poor: the encoder was not trained on shapes of this kind, "
                "size or position"
            )
        with outputs.write_file(f"{label.stem}.png") as path:
            Image.fromarray(np.rint(255 * rendered[0]).astype(np.uint8)).save(path)
        results.append(
            Reconstruction(
                file=str(label),
                image=str(outputs.path / f"{label.stem}.png"),
                z=codes[0].tolist(),
                nms=None if np.isnan(nms) else nms,
                l1=l1,
                warnings=warnings,
                segment_error=segment_error,
            )
        )
    return results


def _read_image(
    source: Shape | Path, name: str, encoding: LatentEncoding, reading: ReadConfig
) -> tuple[UInt8Array, list[str]]:
    """Return a source as an image in the encoder's frame, with any warnings."""
    frame, image_size = encoding.frame, None
    if isinstance(source, Shape):
        shape, warnings = source, []
    else:
        drawing = read_drawing(source, reading)
        shape, warnings = drawing.shape, [str(warning) for warning in drawing.warnings]
        if source.suffix.lower() in IMAGE_SUFFIXES and reading.pixel is None:
            with Image.open(source) as image:
                image_size = image.size
                if image_size == (frame.size,) * 2 and _is_dataset_image(image, reading):
                    return np.array(image.convert("L")), []
    if shape.is_empty:
        raise InputError(f"{name} is empty")
    if image_size != (frame.size,) * 2:
        problem = create_default_problem(encoding.attributes.get("family", ""))
        if poses := problem.list_canonical_poses(Path(name).name, shape):
            images = np.array([rasterise(pose, frame) for pose in poses])
            rendered = encoding.model.render_images(encoding.model.encode(images))
            return images[np.abs(rendered - images / 255).sum(axis=(1, 2)).argmin()], warnings
    if image_size:
        width, height = image_size
        if width != height:
            raise InputError(f"{name} is not square like the encoder's images: specify `pixel`")
        return rasterise(shape, Frame(0, width, width / frame.size, frame.size)), warnings
    if UNSPECIFIED in (shape.units, frame.units):
        shape = replace(shape, units=frame.units)
    shape = align_to_datum(shape, encoding.attributes.get("datum", "origin"), frame.units)
    box = shapely.box(frame.left, frame.top - frame.width, frame.left + frame.width, frame.top)
    if not box.intersects(shape.polygons):
        raise InputError(f"{name} lies outside the encoder's frame: check its units and origin")
    if not box.contains(shape.polygons):
        warnings.append("part of it lies outside the encoder's frame, and was cut off")
    return rasterise(shape, frame), warnings


def _is_dataset_image(image: Image.Image, reading: ReadConfig) -> bool:
    """Return whether an image is already white on black, so that tracing could only lose detail."""
    is_grey = image.mode == "L" and not image.has_transparency_data and not image.getexif()
    levels = np.asarray(image)
    is_white_on_black = np.median(levels[0]) == 0 and levels.max() >= MIN_WHITE_LEVEL
    return bool(is_grey and is_white_on_black and reading.solid != "dark")
