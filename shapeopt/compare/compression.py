"""The code length at which each baseline codec is as accurate as a trained encoder."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from shapeopt.arrays import FloatArray, UInt8Array
from shapeopt.compare import codecs
from shapeopt.dataset.format import Dataset
from shapeopt.encodings.latent import EncoderSource, LatentEncoding
from shapeopt.errors import InputError
from shapeopt.networks.metrics import compute_mean_nms
from shapeopt.networks.registry import NetworkFactory
from shapeopt.networks.scoring import select_test_indices
from shapeopt.protocols import ProgressCallback

DEFAULT_IMAGE_COUNT = 16
MAX_PIXEL_COUNT = 2**26  # Of the images compared, and of those that PCA learns from.
MAX_PCA_IMAGE_COUNT = 1024
NMS_CHUNK_SIZE = 16
TRACED_SUFFIX = ", traced"

type ErrorName = Literal["l1", "nms"]


class RatePoint(NamedTuple):
    """The mean errors of a method at one code length.

    Attributes:
        size: The code length in bytes.
        l1: The mean absolute error of the pixels.
        nms: 100 (1 - MS-SSIM); NaN for images too small for it.
        model_bytes: What the decoder must hold besides the code.
        example: The first image, decoded.
    """

    size: float
    l1: float
    nms: float
    model_bytes: int
    example: FloatArray


class ComparisonRow(TypedDict):
    """A row of the table: a method where its L1 is nearest to the first encoder's."""

    method: str
    bytes: float
    l1: float
    nms: float | None
    model_bytes: int
    bytes_to_match_l1: float | None
    bytes_to_match_nms: float | None


@dataclass(frozen=True)
class RateCurve:
    """A method's errors from its shortest code to its longest. An encoder has one point."""

    name: str
    points: list[RatePoint]

    def find_matching_size(self, error_name: ErrorName, target: float) -> float | None:
        """Return the bytes at which an error first falls to `target`, or None if it never does.

        Between two points, the error is interpolated as a power law.
        """
        sizes, errors = np.array([(p.size, getattr(p, error_name)) for p in self.points]).T
        if not (errors <= target).any():
            return None
        index = int(np.argmax(errors <= target))
        pair = [index, max(index - 1, 0)]
        logs = np.log(np.maximum([*errors[pair], target], 1e-12))
        return float(np.exp(np.interp(logs[2], logs[:2], np.log(sizes[pair]))))

    def find_nearest_point(self, l1: float) -> RatePoint:
        """Return the point whose L1 is nearest to `l1`, on a logarithmic scale."""
        return min(self.points, key=lambda p: abs(np.log((p.l1 + 1e-12) / (l1 + 1e-12))))


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare_compression`. The codecs are matched to the first encoder.

    Attributes:
        images: The (n, size, size) test images.
        encoders: The trained encoders.
        codecs: The baselines, first as they are and then with a traced outline.
    """

    images: UInt8Array
    encoders: list[RateCurve]
    codecs: list[RateCurve]

    def __repr__(self) -> str:
        method_count = len(self.encoders) + len(self.codecs)
        return f"<Comparison of {method_count} methods on {len(self.images)} images>"

    def rows(self) -> list[ComparisonRow]:
        """Return the table that `shapeopt compare compression` prints, one row per method."""
        target = self.encoders[0].points[0]
        return [
            {
                "method": curve.name,
                "bytes": (point := curve.find_nearest_point(target.l1)).size,
                "l1": point.l1,
                "nms": None if math.isnan(point.nms) else point.nms,
                "model_bytes": point.model_bytes,
                "bytes_to_match_l1": curve.find_matching_size("l1", target.l1),
                "bytes_to_match_nms": curve.find_matching_size("nms", target.nms),
            }
            for curve in self.encoders + self.codecs
        ]


def compare_compression(
    data: Dataset | os.PathLike[str] | str,
    encoders: EncoderSource | Sequence[EncoderSource],
    count: int = DEFAULT_IMAGE_COUNT,
    factory: str | NetworkFactory | None = None,
    progress: ProgressCallback | None = None,
) -> Comparison:
    """Compress test images with trained encoders and with 2D-DCT, JPEG, JPEG 2000 and PCA.

    Each baseline is measured twice: on its decoded pixels, and on an outline traced from them.

    Args:
        data: The dataset, or its file.
        encoders: One or more encoders or model files. The baselines are matched to the first.
        count: The number of test images, which are a fixed random subset.
        factory: The custom network of an encoder that was trained with one.
        progress: Called with the fraction of the work that is done, and the codec's name.

    Raises:
        InputError: If `count` is out of range, or an encoder takes images of another size.
    """
    dataset = Dataset(Path(data))
    max_count = max(MAX_PIXEL_COUNT // dataset.frame.size**2, 2)
    if not len(dataset.test) or len(dataset.train) < 2:
        raise InputError(f"{dataset.path} needs at least two training images and one test image")
    if not 1 <= count <= max_count:
        raise InputError(f"`count` must be from 1 to {max_count} for {dataset.path}, not {count}")
    sources = [encoders] if isinstance(encoders, str | os.PathLike | LatentEncoding) else encoders
    if not sources:
        raise InputError("`encoders` is empty")
    images = dataset.read_images(select_test_indices(dataset, count))
    encoder_curves = [
        _measure_encoder(LatentEncoding.load(source, factory), images) for source in sources
    ]
    pca_indices = np.random.default_rng(0).permutation(dataset.train)
    pca_images = dataset.read_images(pca_indices[: min(max_count, MAX_PCA_IMAGE_COUNT)])
    baselines = {
        "2D-DCT": codecs.iterate_dct_codings(images),
        "JPEG": codecs.iterate_jpeg_codings(images),
        "JPEG 2000": codecs.iterate_jpeg_2000_codings(images),
        "PCA": codecs.iterate_pca_codings(images, pca_images),
    }
    plain_curves, traced_curves = [], []
    for index, (name, codings) in enumerate(baselines.items()):
        if progress:
            progress(index / len(baselines), name)
        plain_curves.append(plain := RateCurve(name, []))
        traced_curves.append(traced := RateCurve(name + TRACED_SUFFIX, []))
        for coding in codings:
            plain.points.append(_measure_coding(coding, images))
            traced.points.append(_measure_coding(codecs.trace_coding(coding, images), images))
    return Comparison(images, encoder_curves, plain_curves + traced_curves)


def _measure_encoder(encoding: LatentEncoding, images: UInt8Array) -> RateCurve:
    path, model = encoding.path, encoding.model
    if encoding.frame.size != images.shape[1]:
        raise InputError(
            f"{path or 'the encoder'} takes images of {encoding.frame.size} pixels, and `data` "
            f"has {images.shape[1]}"
        )
    weight_bytes = sum(array.nbytes for array in model.get_weights().values())
    coding = codecs.Coding(
        size=codecs.BYTES_PER_NUMBER * encoding.dimension,
        images=model.render_images(model.encode(images)),
        model_bytes=path.stat().st_size if path and path.exists() else weight_bytes,
    )
    name = f"{encoding.kind.upper()} ({path.stem if path else model.header.config.model})"
    return RateCurve(name, [_measure_coding(coding, images)])


def _measure_coding(coding: codecs.Coding, images: UInt8Array) -> RatePoint:
    originals = images / np.float32(255)
    chunks = [np.s_[i : i + NMS_CHUNK_SIZE] for i in range(0, len(images), NMS_CHUNK_SIZE)]
    nms_sum = sum(len(images[c]) * compute_mean_nms(originals[c], coding.images[c]) for c in chunks)
    return RatePoint(
        size=coding.size,
        l1=float(np.abs(originals - coding.images).mean()),
        nms=nms_sum / len(images),
        model_bytes=coding.model_bytes,
        example=coding.images[0].copy(),
    )
