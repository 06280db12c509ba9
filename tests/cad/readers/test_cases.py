"""Small drawings with known results, each of a kind that users have."""

import csv
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from shapeopt.cad import read_shape
from shapeopt.errors import InputError

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = list(csv.DictReader((CASES / "expected.csv").read_text().splitlines()))
REFUSALS = {"two_sections.dat": "--part 1", "quiet_crossing.csv": "crosses itself"}


@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: row["file"])
def test_case_has_expected_shape(cli, row):
    arguments = ["inspect", CASES / row["file"], *row["options"].split(), "--json"]
    if row["file"] in REFUSALS:
        assert row["may_refuse"] == "1" and cli(*arguments).is_input_error(REFUSALS[row["file"]])
        return
    document = cli(*arguments).json
    assert (document["regions"], document["holes"]) == (int(row["regions"]), int(row["holes"]))
    assert document["area"] == approx(float(row["area"]), rel=0.002)


def test_image_and_layer_cases():
    x0, y0, x1, y1 = read_shape(CASES / "disc_204x98_dpi.tif").bounds
    assert x1 - x0 == approx(y1 - y0, rel=0.01)
    assert read_shape(CASES / "lab_colour.tif").regions == 1
    assert read_shape(CASES / "r12_unicode_layer.dxf", layers=["轮廓"]).area == 6000
    with pytest.raises(InputError, match="Windows-1252"):
        read_shape(CASES / "micrometre_cp1252.csv")


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("far_from_origin.dxf", "a.stl"),
        ("noisy_scan.csv", "a.dxf"),
        ("plate_with_hole.svg", "a.csv"),
    ],
)
def test_converted_case_reads_back(cli, source, target):
    assert cli("convert", CASES / source, target).status == 0
    assert (
        read_shape(target).polygons.hausdorff_distance(read_shape(CASES / source).polygons) < 0.02
    )
    if target == "a.stl":
        radii = np.hypot(*trimesh.load(target).vertices[:, :2].T)
        assert set(radii.round(4)) == {49, 50}


@settings(max_examples=150)
@given(
    st.sampled_from([row["file"] for row in EXPECTED]),
    st.lists(
        st.tuples(st.floats(0.5, 1), st.integers(0, 4), st.text('0159-.e,; \n#"%', max_size=4)),
        max_size=4,
    ),
)
def test_mutated_case_gives_valid_shape_or_input_error(tmp_path_factory, name, edits):
    data = (CASES / name).read_bytes()
    for fraction, length, text in edits:
        position = int(fraction * len(data))
        data = data[:position] + text.encode() + data[position + length :]
    path = tmp_path_factory.mktemp("mutated") / name
    path.write_bytes(data)
    try:
        shape = read_shape(path)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert shape.polygons.is_valid and shape.area > 0
