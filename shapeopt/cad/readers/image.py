"""Traces the silhouette in a raster image. The origin is its lower left corner."""

import math
import struct
import warnings
from pathlib import Path

import numpy as np
import shapely
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from shapeopt.arrays import FloatArray, UInt8Array
from shapeopt.cad import limits
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Sketch, format_count
from shapeopt.errors import InputError
from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.frame import Frame
from shapeopt.units import METRES_PER_UNIT, get_length_units, parse_positive_length

FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
MIN_ISLAND_PIXELS = 4.0
MIN_BACKGROUND_FRACTION = 0.75
"""Fraction of the border that one tone must cover to be the background."""
MIN_CONTRAST = 16  # grey levels
MAX_EDGE_PIXELS = 1_000_000
MAX_PIXEL_ASPECT = 100.0
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)
DECODER_ERRORS = (
    OSError,
    SyntaxError,
    ValueError,
    TypeError,
    EOFError,
    OverflowError,
    struct.error,
)


def read_sketch(path: Path, config: ReadConfig) -> Sketch:
    """Trace the image between its pixels, by their grey levels."""
    sketch = Sketch()
    grey, aspect = _decode_image(path, config, sketch)
    coverage = _compute_coverage(grey, config, sketch)
    edge_count = sum(int(np.diff(coverage > 127, axis=axis).sum()) for axis in (0, 1))
    limits.enforce_limit(edge_count, MAX_EDGE_PIXELS, "pixels along outlines")
    traced = trace_image(coverage, Frame(left=0, top=len(coverage), pixel=1, size=0)).polygons
    material = _remove_small_islands(traced, sketch)
    if not ((coverage > 32) & (coverage < 223)).any():
        material = _smooth_staircase(material)
    width = 1.0
    if config.pixel is None:
        sketch.add_note("lengths are in pixels; set the width of one with `pixel`")
    else:
        units = get_length_units(config.pixel) or config.units
        sketch.units = units if units in METRES_PER_UNIT else sketch.units
        width = parse_positive_length("pixel", config.pixel, sketch.units)
    if aspect != 1:
        sketch.add_note(f"by the stored resolution, a pixel is {aspect:.4g} times as high as wide")
    sketch.material = shapely.transform(material, lambda points: points * (width, width * aspect))
    return sketch


def _decode_image(path: Path, config: ReadConfig, sketch: Sketch) -> tuple[UInt8Array, float]:
    """Return the upright image in 256 greys, and the height of a pixel over its width."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            limits.enforce_limit(image.width * image.height, limits.MAX_IMAGE_PIXELS, "pixels")
            if getattr(image, "is_animated", False):
                sketch.add_warning("extra_pages", "read only the first page of the image")
            aspect = _get_pixel_aspect(image)
            return _convert_to_grey(ImageOps.exif_transpose(image), config), aspect
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"more than the limit of {limits.MAX_IMAGE_PIXELS:,} pixels") from None
    except DECODER_ERRORS as error:
        reason = "" if isinstance(error, UnidentifiedImageError) else f": {error}"
        raise InputError(f"not a PNG, JPEG, TIFF or BMP image that can be read{reason}") from None


def _get_pixel_aspect(image: Image.Image) -> float:
    exif = image.getexif()
    keys = ("jfif_density", "aspect", "resolution", "dpi")
    densities = [image.info[key] for key in keys if key in image.info]
    densities.append((exif.get(ExifTags.Base.XResolution), exif.get(ExifTags.Base.YResolution)))
    ratios = (float(x) / float(y) for x, y in densities if x and y)
    aspect = next((r for r in ratios if not math.isclose(r, 1, rel_tol=1e-3)), 1.0)
    if not 1 / MAX_PIXEL_ASPECT < aspect < MAX_PIXEL_ASPECT:
        return 1.0
    is_transposed = exif.get(ExifTags.Base.Orientation) in TRANSPOSING_ORIENTATIONS
    return 1 / aspect if is_transposed else aspect


def _convert_to_grey(image: Image.Image, config: ReadConfig) -> UInt8Array:
    """Convert any colour mode to greys. Transparency becomes the tone opposite to the part's."""
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips at 255.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        return np.asarray(np.rint((values - values.min()) * (255 / (np.ptp(values) or 1))), "u1")
    if image.mode == "LAB":
        return np.asarray(image.getchannel("L"))
    if not image.has_transparency_data:
        return np.asarray(image.convert("L"))
    tone, alpha = image.convert("RGBA").convert("LA").split()
    opaque_tones = np.asarray(tone)[np.asarray(alpha) > 127]
    if not len(opaque_tones):
        raise InputError("no outline was found: the image is transparent")
    solid = config.solid or ("light" if np.median(opaque_tones) > 127 else "dark")
    background = Image.new("L", tone.size, 0 if solid == "light" else 255)
    return np.asarray(Image.composite(tone, background, alpha))


def _compute_coverage(grey: UInt8Array, config: ReadConfig, sketch: Sketch) -> UInt8Array:
    """Return the fraction of each pixel that is material, from 0 to 255."""
    is_light = grey > _find_otsu_threshold(np.array(Image.fromarray(grey).histogram(), float))
    # Each tone is measured away from the edges. A thin wall has only its extreme value.
    interior = (slice(1, -1),) * 2
    tones = []
    for mask, extreme in ((~is_light, grey.min()), (is_light, grey.max())):
        core = mask[interior] & mask[2:, 1:-1] & mask[:-2, 1:-1] & mask[1:-1, 2:] & mask[1:-1, :-2]
        tones.append(float(np.median(grey[interior][core]) if core.any() else extreme))
    if tones[1] - tones[0] < min(MIN_CONTRAST, max(int(np.ptp(grey)), 1)):
        raise InputError("no outline was found: the image has only one tone")
    border = np.concatenate([is_light[0], is_light[-1], is_light[:, 0], is_light[:, -1]])
    light_fraction = border.mean()
    if not config.solid and 1 - MIN_BACKGROUND_FRACTION < light_fraction < MIN_BACKGROUND_FRACTION:
        raise InputError("both tones reach the image's border: name the material's with `solid`")
    solid = config.solid or ("dark" if light_fraction > 0.5 else "light")
    sketch.add_note(f"the {solid} pixels are material")
    if light_fraction > 0 if solid == "light" else light_fraction < 1:
        sketch.add_warning("cropped", "the material reaches the image's border, and ends there")
    empty, full = tones if solid == "light" else tones[::-1]
    lookup_table = np.rint(255 * ((np.arange(256) - empty) / (full - empty)).clip(0, 1))
    return np.asarray(lookup_table, np.uint8)[grey]


def _find_otsu_threshold(histogram: FloatArray) -> int:
    """Return the grey level that maximises the between-class variance (Otsu, 1979)."""
    count, moment = np.cumsum(histogram), np.cumsum(histogram * np.arange(256))
    variance = (moment[-1] * count - moment * count[-1]) ** 2 / (count * (count[-1] - count) + 1e-9)
    return int(variance.argmax())


def _remove_small_islands(material: shapely.MultiPolygon, sketch: Sketch) -> shapely.MultiPolygon:
    regions, removed_count = [], 0
    for region in material.geoms:
        rings = shapely.get_rings(region)
        is_large = shapely.area(shapely.polygons(rings)) >= MIN_ISLAND_PIXELS
        removed_count += int((~is_large).sum())
        if is_large[0]:
            regions.append(shapely.Polygon(rings[0], list(rings[is_large][1:])))
    if removed_count:
        count = format_count(removed_count, "island")
        sketch.add_warning("small_islands", f"ignored {count} under {MIN_ISLAND_PIXELS:g} pixels")
    return shapely.MultiPolygon(regions)


def _smooth_staircase(material: shapely.MultiPolygon) -> shapely.MultiPolygon:
    """Apply Taubin smoothing to the outlines of a two-level image."""

    def smooth_ring(ring: shapely.LinearRing) -> FloatArray:
        points: FloatArray = shapely.get_coordinates(ring)[:-1]
        for weight in (0.25, 0.25, 0.25, -0.4) * 2:  # The negative step undoes the shrinkage.
            points = points + weight * (np.roll(points, 1, 0) + np.roll(points, -1, 0) - 2 * points)
        return points

    smoothed = shapely.MultiPolygon(
        [(smooth_ring(p.exterior), list(map(smooth_ring, p.interiors))) for p in material.geoms]
    )
    return smoothed if smoothed.is_valid else material
