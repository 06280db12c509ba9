import numpy as np
import pytest
import shapely

from shapeopt.errors import InputError
from shapeopt.geometry.contour import trace_field, trace_image
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.outline import compute_deviation, compute_outline_distances
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape

FRAME = Frame(left=10.0, top=84.0, pixel=1.0, size=64, units="mm")


def build_star(seed, centre=(42, 52)):
    """Build a smooth random outline with a hole, well inside FRAME."""
    rng = np.random.default_rng(seed)
    angle = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    radius = 20 + sum(rng.uniform(0, 2) * np.cos(k * angle + rng.uniform(0, 6)) for k in (1, 2, 3))
    outer = shapely.Polygon(centre + radius[:, None] * np.c_[np.cos(angle), np.sin(angle)])
    return Shape.of(outer - shapely.Point(centre + rng.uniform(-3, 3, 2)).buffer(7), "mm")


@pytest.mark.parametrize("seed", range(6))
def test_rasterise_gives_exact_coverage(seed):
    corners = np.random.default_rng(seed).uniform((0, 10), (85, 95), (9, 2))
    shape = Shape.of(shapely.make_valid(shapely.Polygon(corners)), "mm")
    rows, columns = np.indices((64, 64))
    pixels = shapely.box(10 + columns, 83 - rows, 11 + columns, 84 - rows)
    exact = 255 * shapely.area(shapely.intersection(pixels, shape.polygons))
    assert np.abs(rasterise(shape, FRAME) - exact).max() <= 0.5 + 1e-6


def test_rasterise_puts_row_zero_at_top():
    image = rasterise(Shape.of(shapely.box(10, 80, 14, 84)), FRAME)
    assert image[:4, :4].min() == 255
    assert image.sum() == 16 * 255


@pytest.mark.parametrize("seed", range(8))
def test_trace_image_is_accurate_to_a_twentieth_of_a_pixel(seed):
    shape = build_star(seed)
    traced = trace_image(rasterise(shape, FRAME), FRAME)
    assert (traced.regions, traced.holes, traced.units) == (1, 1, "mm")
    assert compute_outline_distances(shapely.get_coordinates(traced.polygons), shape).max() < 0.05
    assert compute_deviation(shape, traced) < 0.1


def test_trace_field_follows_level_set():
    rows, columns = np.indices((64, 64)) + 0.5
    disc = trace_field(-np.hypot(columns - 20, rows - 24), FRAME, level=-15)
    assert disc.centroid == pytest.approx((30, 60), abs=1e-6)
    assert disc.area == pytest.approx(np.pi * 15**2, rel=2e-3)


def test_trace_image_handles_blank_and_full_images():
    blank = rasterise(Shape.of(shapely.MultiPolygon()), FRAME)
    assert not blank.any()
    assert trace_image(blank, FRAME).is_empty
    full = rasterise(Shape.of(shapely.box(-99, -99, 199, 199)), FRAME)
    assert trace_image(full, FRAME).bounds == pytest.approx((10, 20, 74, 84))
    assert trace_field(np.ones((64, 64)), FRAME).bounds == pytest.approx((10, 20, 74, 84))


@pytest.mark.parametrize("seed", range(4))
def test_noise_traces_to_valid_polygons(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (64, 64), np.uint8)
    assert trace_image(noise, FRAME).polygons.is_valid
    assert trace_field(noise // 64 - 2.0, FRAME).polygons.is_valid


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_trace_image_reads_unit_range_like_byte_range(dtype):
    mask = rasterise(build_star(0), FRAME) > 127
    expected = trace_image(mask * np.uint8(255), FRAME)
    assert expected.area > 1000
    assert compute_deviation(trace_image(mask.astype(dtype), FRAME), expected) < 1e-6


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((64, 64, 3), np.uint8), r"shape \(64, 64, 3\)"),
        (np.zeros((32, 32), np.uint8), "`frame` has size 64"),
        (np.full((64, 64), np.nan), "from nan to nan"),
        (np.full((64, 64), -1.0), "from -1 to -1"),
        (np.full((64, 64), 65535, np.uint16), "to 65535"),
        ("rotor.png", "numeric array"),
    ],
)
def test_trace_image_rejects_invalid_array(image, message):
    with pytest.raises(InputError, match=message):
        trace_image(image, FRAME)
