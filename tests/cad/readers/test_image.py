import numpy as np
import pytest
from PIL import Image
from pytest import approx

from shapeopt.cad import read_drawing, read_shape
from shapeopt.errors import InputError
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise


@pytest.fixture
def offset_bracket(bracket):
    return bracket.translated(10.1, 7.3)


@pytest.fixture
def coverage(offset_bracket):
    """The bracket in white on black, 240 x 160 pixels of 0.5 mm."""
    return rasterise(offset_bracket, Frame(0, 80, 0.5, 240, "mm"))[:160]


def add_alpha(coverage, colour):
    return np.dstack([*(np.full_like(coverage, value) for value in colour), coverage])


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", lambda coverage: coverage),
        ("a.bmp", lambda coverage: 255 - coverage),
        ("a.jpg", lambda coverage: 255 - coverage),
        ("a.png", lambda coverage: 90 + coverage // 3),
        ("a.png", lambda coverage: coverage.astype(np.uint16) * 257),
        ("a.tif", lambda coverage: 4095 - coverage.astype(np.uint16) * 16),
        ("a.png", lambda coverage: add_alpha(coverage, (0, 0, 0))),
        ("a.png", lambda coverage: add_alpha(coverage, (255, 255, 255))),
        (
            "a.TIFF",
            lambda coverage: np.dstack(
                [np.full_like(coverage, 255), 255 - coverage, 255 - coverage]
            ),
        ),
        ("a.png", lambda coverage: coverage > 127),
    ],
)
def test_polarity_depth_and_alpha_give_same_shape(tmp_path, offset_bracket, coverage, name, pixels):
    Image.fromarray(pixels(coverage)).save(tmp_path / name)
    shape = read_shape(tmp_path / name, pixel="0.5mm")
    assert (shape.units, shape.regions, shape.holes) == ("mm", 1, 2)
    assert shape.area == approx(offset_bracket.area, rel=0.01)
    assert shape.centroid == approx(offset_bracket.centroid, abs=0.25)


def test_exif_orientation_is_applied(tmp_path, offset_bracket, coverage):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(coverage)).save(tmp_path / "a.jpg", exif=exif)
    assert read_shape(tmp_path / "a.jpg", pixel=0.5).centroid == approx(
        offset_bracket.centroid, abs=0.25
    )


def test_small_islands_are_reported_and_ignored(tmp_path, coverage):
    coverage[5, 200] = 255
    Image.fromarray(coverage).save(tmp_path / "a.png")
    drawing = read_drawing(tmp_path / "a.png")
    assert drawing.shape.regions == 1 and "1 island" in drawing.warnings[0]


def test_ambiguous_or_damaged_image_is_refused(tmp_path):
    halves = np.repeat([[0] * 20 + [255] * 20], 30, axis=0).astype(np.uint8)
    Image.fromarray(halves).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="`solid`"):
        read_shape(tmp_path / "a.png")
    assert read_shape(tmp_path / "a.png", solid="light").centroid == approx((30, 15))
    Image.new("L", (20, 20), 255).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="one tone"):
        read_shape(tmp_path / "a.png")
    (tmp_path / "a.png").write_text("not an image")
    with pytest.raises(InputError, match="not a PNG"):
        read_shape(tmp_path / "a.png")


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.bmp", "a.jpg"])
def test_stored_resolution_sets_pixel_aspect(tmp_path, offset_bracket, coverage, name, orientation):
    image, dpi, exif = Image.fromarray(coverage).resize((240, 80)), (200, 100), Image.Exif()
    if orientation == 6 and name != "a.bmp":
        image, dpi, exif[0x0112] = image.rotate(90, expand=True), dpi[::-1], orientation
    image.save(tmp_path / name, dpi=dpi, exif=exif)
    assert read_shape(tmp_path / name, pixel=0.5).bounds == approx(offset_bracket.bounds, abs=0.4)


@pytest.mark.parametrize("mode", ["LAB", "CMYK", "YCbCr", "P", "F", "I"])
def test_colour_modes_give_same_shape(tmp_path, offset_bracket, coverage, mode):
    image = Image.fromarray(255 - coverage)
    neutral = Image.new("L", image.size, 128)
    image = Image.merge(mode, [image, neutral, neutral]) if mode == "LAB" else image.convert(mode)
    image.save(tmp_path / "a.tif")
    assert read_shape(tmp_path / "a.tif", pixel=0.5).area == approx(offset_bracket.area, rel=0.01)
