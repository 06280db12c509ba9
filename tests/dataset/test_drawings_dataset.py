from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image, ImageDraw
from pytest import approx

import shapeopt
from shapeopt.cad import write_shape
from shapeopt.dataset.drawings import write_drawings_dataset
from shapeopt.dataset.format import Dataset
from shapeopt.geometry.shape import Mark, Shape

SMALL_OUTPUT = ("--size", 64, "--json")


def make_tube(width, units="mm"):
    section = shapely.box(0, 0, width, 40) - shapely.box(5, 5, width - 5, 35)
    return Shape.of(section, "mm").in_units(units)


def read_sample(index, path="dataset.h5"):
    return shapeopt.load_dataset(path).get_shape(index)


def test_directory_is_converted_to_common_units_and_skipped_files_are_listed(cli):
    write_shape(make_tube(40), "parts/a.dxf")
    write_shape(make_tube(80, "in").translated(30, -7), "parts/b.dxf")
    write_shape(make_tube(60), "parts/c.svg")
    write_shape(make_tube(60), "parts/no-units.wkt")
    write_shape(make_tube(60).scaled(1000), "parts/wrong-units.dxf")
    Path("parts/notes.docx").write_text("notes")
    Path("parts/open.csv").write_text("x_mm,y_mm\n" + "".join(f"{x},{x * x}\n" for x in range(9)))
    result = cli("generate-dataset", "--from", "parts", "--count", 14, *SMALL_OUTPUT)
    attributes = result.json["attributes"]
    reasons = {Path(entry["file"]).stem: entry["reason"] for entry in attributes["skipped"]}
    assert set(reasons) == {"no-units", "wrong-units", "notes", "open"}
    assert "outline is open" in reasons["open"] and "Skipped parts/open.csv" in result.err
    assert (attributes["datum"], result.json["units"]) == ("centre", "mm")
    assert read_sample(0).bounds == approx((-20, -20, 20, 20), abs=0.3)
    assert read_sample(1).bounds == approx((-40, -20, 40, 20), abs=0.3)


def test_units_option_does_not_override_declared_units(cli):
    write_shape(make_tube(40, "in"), "parts/a.dxf")
    write_shape(make_tube(40), "parts/b.wkt")
    assert cli(
        "generate-dataset", "--from", "parts", "--units", "mm", "--count", 7, *SMALL_OUTPUT
    ).json
    assert read_sample(0).area == approx(read_sample(1).area)


def test_variations_are_distinct_and_deterministic(cli):
    write_shape(make_tube(60), "a.dxf")
    for name, seed in (("a.h5", 0), ("b.h5", 0), ("c.h5", 1)):
        cli(
            "generate-dataset",
            "--from",
            "a.dxf",
            "--count",
            50,
            "--seed",
            seed,
            "-o",
            name,
            *SMALL_OUTPUT,
        )
    first, repeated, other = (
        Dataset(name).read_images(range(50)) for name in ("a.h5", "b.h5", "c.h5")
    )
    assert (first == repeated).all() and (first != other).any()
    assert len(np.unique(first, axis=0)) == 50 and 0 in Dataset("a.h5").train
    assert read_sample(0, "a.h5").bounds == approx((0, 0, 60, 40), abs=0.3)


def test_split_groups_variations_with_their_drawing(cli):
    Path("scans").mkdir()
    for k in range(21):
        image = Image.new("L", (80, 60), 255)
        ImageDraw.Draw(image).ellipse((10, 10, 45 + k, 50), fill=0)
        image.save(f"scans/{k:02}.png")
    assert (
        cli("generate-dataset", "--from", "scans", "--count", 63, *SMALL_OUTPUT).json["test"] == 9
    )
    split = Dataset("dataset.h5").split
    assert (split[21:].reshape(21, 2) == split[:21, None]).all() and split[0] == 0


def test_invalid_sources_and_options_are_rejected(cli):
    Path("empty").mkdir()
    write_shape(make_tube(60), "a.dxf")
    assert cli("generate-dataset", "--from", "empty").is_input_error("no usable drawing")
    assert cli("generate-dataset", "--from", "missing").is_input_error("no such")
    assert cli("generate-dataset", "--from", "a.dxf", "--datum", "marks").is_input_error("--mark")
    assert cli("generate-dataset", "--from", "a.dxf", "--family", "beam").is_input_error("not both")
    assert not Path("dataset.h5").exists()


def test_dataset_does_not_store_parent_directories(cli, tmp_path):
    directory = tmp_path / "secret-client" / "parts"
    directory.mkdir(parents=True)
    (directory / "a.wkt").write_text("POLYGON ((0 0, 9 0, 9 5, 0 5, 0 0))")
    (directory / "b.wkt").write_text("nonsense")
    assert cli("generate-dataset", "--from", directory, "--count", 8, "--size", 32).status == 0
    stored = Path("dataset.h5").read_bytes()
    assert b"parts/a.wkt" in stored and b"parts/b.wkt" in stored
    assert b"secret-client" not in stored


def test_large_collection_has_no_variations_by_default(tmp_path):
    for number in range(200):
        (tmp_path / f"{number}.wkt").write_text(shapely.box(0, 0, 100 + number / 4, 80).wkt)
    assert len(write_drawings_dataset(tmp_path / "a.h5", [tmp_path], size=32)) == 200
    extended = write_drawings_dataset(tmp_path / "b.h5", [tmp_path], size=32, count=210)
    assert (extended.read_images([200]) != extended.read_images([0])).any()


@pytest.mark.parametrize("source", ["parts/a.dxf", "parts"])
def test_force_never_replaces_a_source(cli, source):
    write_shape(make_tube(60), "parts/a.dxf")
    content = Path("parts/a.dxf").read_bytes()
    result = cli("generate-dataset", "--from", source, "-o", "parts/a.dxf", "--force")
    assert result.is_input_error("a.dxf", "input")
    assert Path("parts/a.dxf").read_bytes() == content


def test_python_api_accepts_shapes_and_read_options(tmp_path):
    face = Mark("mount", shapely.LineString([(10, 0), (50, 0)]))
    write_shape(Shape.of(make_tube(60).polygons, "mm", (face,)), tmp_path / "a.dxf")
    options = {"count": 8, "size": 64}
    marked = shapeopt.generate_dataset(
        tmp_path / "a.h5", sources=tmp_path / "a.dxf", marks="mount", datum="marks", **options
    )
    assert marked.get_shape(0).bounds == approx((-30, 0, 30, 40), abs=0.3)
    shapes = [make_tube(40), make_tube(50)]
    dataset = shapeopt.generate_dataset(tmp_path / "b.h5", sources=shapes, **options)
    assert dataset.get_shape(1).area == approx(shapes[1].area, rel=0.01)
    with pytest.raises(shapeopt.InputError, match="did you mean 'count'"):
        shapeopt.generate_dataset(tmp_path / "c.h5", cuont=8)
