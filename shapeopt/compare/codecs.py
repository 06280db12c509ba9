"""The baseline codecs of the compression comparison. Each yields its codings, shortest first."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy import fft

from shapeopt.arrays import FloatArray, UInt8Array
from shapeopt.encodings.dct import get_zigzag_order
from shapeopt.encodings.fields import Field
from shapeopt.encodings.pca import compute_principal_components
from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise

BYTES_PER_NUMBER = 4
JPEG_QUALITIES = (1, 5, 15, 30, 50, 70, 85, 93, 98, 100)
JPEG_2000_RATIOS = (1024, 512, 256, 160, 100, 64, 40, 24, 12, 4)
DCT_FRACTIONS = (0.0003, 0.001, 0.003, 0.01, 0.04, 0.1, 0.2, 0.35, 0.5, 0.7, 0.97)
PCA_LENGTH_COUNT = 6


class Coding(NamedTuple):
    """A set of images after compression at one setting.

    Attributes:
        size: The mean length of an image's code, in bytes.
        images: The (n, size, size) decoded images, from 0 to 1.
        model_bytes: What the decoder must hold besides the code.
    """

    size: float
    images: FloatArray
    model_bytes: int = 0


def iterate_dct_codings(images: UInt8Array) -> Iterator[Coding]:
    """Keep the first zigzag coefficients of the whole image's transform, as the RRAE paper does."""
    rows, columns = get_zigzag_order(images.shape[1])
    spectra = fft.dctn(images.astype(np.float32) / 255, axes=(1, 2), norm="ortho")
    mask = np.zeros(images.shape[1:], bool)
    for length in sorted({max(round(fraction * len(rows)), 1) for fraction in DCT_FRACTIONS}):
        mask[rows[:length], columns[:length]] = True
        decoded = fft.idctn(spectra * mask, axes=(1, 2), norm="ortho")
        yield Coding(BYTES_PER_NUMBER * length, decoded.clip(0, 1))


def iterate_jpeg_codings(images: UInt8Array) -> Iterator[Coding]:
    """Use JPEG with optimised Huffman tables, which halve the size of mostly blank images."""
    for quality in JPEG_QUALITIES:
        yield _compress_with_pillow(images, format="JPEG", quality=quality, optimize=True)


def iterate_jpeg_2000_codings(images: UInt8Array) -> Iterator[Coding]:
    """Use the bare JPEG 2000 code stream, without the boxes of its file format."""
    for ratio in JPEG_2000_RATIOS:
        settings = {"quality_mode": "rates", "quality_layers": [ratio], "no_jp2": True}
        yield _compress_with_pillow(images, format="JPEG2000", irreversible=True, **settings)


def iterate_pca_codings(images: UInt8Array, training_images: UInt8Array) -> Iterator[Coding]:
    """Project the pixels on the principal components of `training_images`."""
    mean, components = compute_principal_components(
        training_images.reshape(len(training_images), -1) / np.float32(255)
    )
    codes = (images.reshape(len(images), -1) / np.float32(255) - mean) @ components.T
    lengths = np.geomspace(1, len(components), PCA_LENGTH_COUNT).round().astype(int)
    for length in np.unique(lengths).tolist():
        decoded = (mean + codes[:, :length] @ components[:length]).reshape(images.shape)
        model_bytes = BYTES_PER_NUMBER * (length + 1) * len(mean)
        yield Coding(BYTES_PER_NUMBER * length, decoded.clip(0, 1), model_bytes)


def trace_coding(coding: Coding, originals: UInt8Array) -> Coding:
    """Return a coding as it would be if its decoder traced an outline, as the encoders do.

    Tracing removes blur and ringing. Each image is traced at half coverage and at the level that
    encloses the original's area, and keeps the better outline, for one more number in its code.
    """
    frame = Frame(0, 0, 1, originals.shape[1])
    traced = []
    for image, original in zip(coding.images, originals / np.float32(255), strict=True):
        shapes = trace_image(image, frame), Field(frame).trace_shape(image, float(original.sum()))
        candidates = np.array([rasterise(shape, frame) for shape in shapes]) / np.float32(255)
        traced.append(candidates[np.abs(candidates - original).sum(axis=(1, 2)).argmin()])
    return Coding(coding.size + BYTES_PER_NUMBER, np.array(traced), coding.model_bytes)


def _compress_with_pillow(images: UInt8Array, **settings: Any) -> Coding:
    sizes, decoded = [], []
    for image in images:
        file = io.BytesIO()
        Image.fromarray(image).save(file, **settings)
        sizes.append(len(file.getvalue()))
        decoded.append(np.asarray(Image.open(file), np.float32) / 255)
    return Coding(float(np.mean(sizes)), np.array(decoded))
