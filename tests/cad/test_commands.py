"""`shapeopt inspect` and `shapeopt convert`."""

from pathlib import Path

import ezdxf
import numpy as np
import pytest
import trimesh
from PIL import Image, ImageColor
from pytest import approx

from shapeopt.cad import read_shape, write_shape
from shapeopt.cad.picture import ERROR_COLOUR, MATERIAL_COLOUR
from shapeopt_generators.classic import sandia_rotor


@pytest.fixture(autouse=True)
def _input_files(tmp_path, bracket):
    write_shape(bracket, tmp_path / "bracket.dxf")
    write_shape(sandia_rotor(), tmp_path / "rotor.wkt")


def find_pixels(path, colour):
    """Return the x and the upward y of the pixels of one colour."""
    rows, columns = np.nonzero(
        (np.asarray(Image.open(path).convert("RGB")) == ImageColor.getrgb(colour)).all(axis=2)
    )
    return np.column_stack([columns, -rows])


def test_inspect_reports_properties(cli, bracket):
    document = cli("inspect", "bracket.dxf", "--mark", "bolt", "--json").json
    assert (document["units"], document["regions"], document["holes"]) == ("mm", 1, 2)
    assert (document["area"], document["bounds"]) == (approx(bracket.area, 1e-4), [0, 0, 100, 60])
    assert document["centroid"] == approx(bracket.centroid, 1e-4)
    assert [mark["layer"] for mark in document["marks"]] == ["BOLT"]
    assert "100 x 60 mm, 1 region, 2 holes" in cli("inspect", "bracket.dxf").out
    assert "declares no units: set them with --units" in cli("inspect", "rotor.wkt").out
    document = cli("inspect", "bracket.dxf", "--units", "CM", "--json").json
    assert document["warning_codes"] == ["units_overridden"]


def test_picture_shows_material(cli, bracket):
    assert cli("inspect", "bracket.dxf", "--picture", "a.png").status == 0
    pixels = find_pixels("a.png", MATERIAL_COLOUR)
    pixel_size = 100 / np.ptp(pixels[:, 0])
    assert len(pixels) * pixel_size**2 == approx(bracket.area, rel=0.06)
    assert (pixels.mean(axis=0) - pixels.min(axis=0)) * pixel_size == approx(
        bracket.centroid, abs=1
    )


def test_picture_of_refused_file_marks_the_gap(cli):
    Path("open.wkt").write_text("LINESTRING (10 9, 10 0, 0 0, 0 10, 9 10)")
    assert cli("inspect", "open.wkt", "--picture", "a.png").is_input_error(
        "outline is open", "--gap"
    )
    marker = find_pixels("a.png", ERROR_COLOUR)
    height, width = np.asarray(Image.open("a.png")).shape[:2]
    assert (np.median(marker, axis=0) > (0.7 * width, -0.3 * height)).all()
    Path("bad.dxf").write_text("plain text")
    assert cli("inspect", "bad.dxf", "--picture", "b.png").is_input_error("not a DXF")
    assert not len(find_pixels("b.png", ERROR_COLOUR)) and len(find_pixels("b.png", "black"))


def test_inspect_describes_dataset(cli):
    cli("generate-dataset", "--family", "beam", "--count", 7, "--size", 16)
    assert cli("inspect", "dataset.h5", "--json").json["images"] == 7
    assert "family: beam" in cli("inspect", "dataset.h5").out


def test_diameter_applies_to_every_format(cli):
    for name in ("a.dxf", "a.svg", "a.csv", "a.dat"):
        assert cli("convert", "rotor.wkt", name, "--diameter", "600mm").status == 0
        shape = read_shape(name)
        assert (shape.units, 2 * shape.swept_radius) == ("mm", approx(600, abs=0.1))
    cli("convert", "rotor.wkt", "a.stl", "--diameter", "0.6m", "--height", "90cm")
    x, y, z = trimesh.load("a.stl").vertices.T
    assert (2 * np.hypot(x, y).max(), z.max()) == approx((600, 900))
    assert "across z at 200," in cli("inspect", "a.stl", "--section-height", "20cm").out


def test_off_centre_rotor_is_centred_with_warning(cli):
    write_shape(sandia_rotor().translated(5, 3), "far.dxf")
    assert "centred" in cli("convert", "far.dxf", "a.dxf", "--diameter", "600mm").err
    assert read_shape("a.dxf").area == approx(sandia_rotor().area * 600**2, rel=1e-3)


def test_arc_tolerance_exports_only_lines_and_arcs(cli):
    fitted = cli("convert", "bracket.dxf", "a.dxf", "--arc-tolerance", "0.1mm", "--json").json[
        "fitted"
    ]
    assert fitted["line_count"] + fitted["arc_count"] < 20 and 0 < fitted["deviation"] <= 0.1
    assert {e.dxftype() for e in ezdxf.readfile("a.dxf").modelspace()} == {"LWPOLYLINE", "CIRCLE"}


def test_fabrication_takes_solid_dimensions_with_flat_output(cli):
    arguments = ["rotor.wkt", "a.dxf", "--diameter", "20cm", "--height", "0.1m", "--twist", 10]
    document = cli("convert", *arguments, "--fabrication", "shop", "--json").json
    assert {"a.dxf", "shop/section.dxf"} <= set(document["files"])
    assert document["sheet"]["thickness_mm"] == approx(3, rel=0.01)
    assert cli("convert", "rotor.wkt", "b.dxf", "--fabrication", "shop").is_input_error("--force")


def test_bare_lengths_are_in_to_units(cli):
    assert cli("convert", "bracket.dxf", "a.stl", "--to-units", "m", "--height", 0.04).status == 0
    assert trimesh.load("a.stl").extents == approx([100, 60, 40])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rotor.wkt", "a.stl"], ["no units", "--units", "--diameter"]),
        (["rotor.wkt", "a.step", "--diameter", "600"], ["no units", "--units"]),
        (["rotor.wkt", "a.stl", "--height", "1m"], ["no units", "--height 1m"]),
        (
            ["rotor.wkt", "a.stl", "--units", "m", "--twist", "90", "--sheet"],
            ["--twist", "--sheet"],
        ),
        (["bracket.dxf", "a.dxf", "--sheet"], ["sheet"]),
        (["bracket.dxf", "a.dxf", "--height", "3"], ["--height", "STL or STEP"]),
        (["bracket.dxf", "a.stl", "--height", "0"], ["--height", "above zero"]),
        (["missing.dxf", "a.dxf"], ["no such"]),
        (["bracket.dxf", "a.dxf", "--stages", "2"], ["--stages", "--fabrication"]),
        (["bracket.dxf", "a/section.dxf", "--fabrication", "a"], ["also a file of --fabrication"]),
    ],
)
def test_refused_conversion_writes_nothing(cli, arguments, words):
    assert cli("convert", *arguments).is_input_error(*words)
    assert not list(Path().glob("a*"))


def test_inputs_and_existing_files_are_not_replaced(cli, bracket):
    write_shape(bracket, "bracket.svg")
    write_shape(sandia_rotor(), "b-centre-lines.dxf")
    Path("link.dxf").symlink_to("bracket.dxf")
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    assert cli("convert", "rotor.wkt", "bracket.dxf").is_input_error("exists", "--force")
    for source in ("bracket.dxf", "link.dxf"):
        assert cli("convert", source, "bracket.dxf", "--force").is_input_error("input")
    assert cli("convert", "b-centre-lines.dxf", "b.dxf", "--sheet", "--force").is_input_error(
        "input"
    )
    assert cli("inspect", "bracket.svg", "--picture", "bracket.svg", "--force").is_input_error(
        "input"
    )
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents
