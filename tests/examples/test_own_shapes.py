"""The examples of docs/own-shapes.md, with few images and generations."""

import json
import re
import shutil
from pathlib import Path

import ezdxf
import pytest
import shapely
from pytest import approx

import shapeopt
from shapeopt.cad import read_shape
from shapeopt_generators.beams import FreeBeam
from shapeopt_surrogates.section import compute_section_properties

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    """`run_example(name, **options)` runs a copy of that study, and returns its result.json."""
    monkeypatch.chdir(tmp_path)

    def run_study(name, edit=lambda text: text, **options):
        study = Path(shutil.copytree(EXAMPLES / name, name), "study.toml")
        study.write_text(edit(study.read_text()))
        shapeopt.evolve(study, workers=1, report=False, **options)
        return json.loads(Path("run/result.json").read_text())

    return run_study


def shrink_study(text):
    """Return the study with 28 images, and principal components in place of a trained network."""
    text = re.sub(r"(?m)^(count|epochs|field|kind|length) = .*\n", "", text)
    text = text.replace("[encoding]", '[encoding]\nkind = "pca"\nfield = "distance"\nlength = 22')
    return text.replace("[shapes]", "[shapes]\ncount = 28")


def test_stiffest_beam_has_material_in_flanges(run_example):
    best = run_example("beam", generations=30)["best"]["metrics"]
    # Material adds most stiffness at the faces, and these widths give an area of 4000 mm^2.
    widths = (4, 4, 4, 4, 4 + 2048 / 25, 100)
    optimum = compute_section_properties(
        FreeBeam().build({f"width_{k}": w for k, w in enumerate(widths)})
    )
    assert optimum["area"] == approx(4000)
    assert 0.97 * optimum["ixx"] < best["ixx"] <= optimum["ixx"]
    flanges = read_shape("run/best.dxf").polygons - shapely.box(-50, -75, 50, 75)
    assert flanges.area > 0.8 * best["area"]


def test_extrusion_keeps_mounting_faces_and_bolt_hole(run_example):
    result = run_example("extrusion", generations=3, population=8, edit=shrink_study)
    best, baseline = result["best"]["metrics"], result["baseline"]["metrics"]
    assert best["ixx_per_area"] > baseline["ixx_per_area"] and best["holes"] == 4
    space = ezdxf.readfile("run/best.dxf").modelspace()
    faces = sorted(sorted(face.vertices()) for face in space.query('*[layer=="MOUNT"]'))
    assert faces == [[(0, 0), (120, 0)], [(25, 60), (95, 60)]]
    (bolt,) = space.query('CIRCLE[layer=="BOLT"]')
    assert (*bolt.dxf.center, bolt.dxf.radius) == approx((60, 45, 0, 4.25), abs=1e-9)


def test_airfoil_is_learned_from_coordinate_files(run_example):
    result = run_example("airfoil", generations=4, edit=shrink_study)
    best, baseline = result["best"]["metrics"], result["baseline"]["metrics"]
    assert baseline["thickness"] == approx(0.12, abs=0.001)
    assert best["l_over_d"] > baseline["l_over_d"] > 60 and best["thickness"] >= 0.115


def use_draft_fidelity(text):
    return text + '\n[search]\nfidelities = "draft"\npopulation = 2\n'


def use_variations(text):
    """Return the rotor study, among variations of its drawing and not in the shipped model."""
    return shrink_study(text.replace("start =", "drawings =") + "\n[encoding]\n")


@pytest.mark.parametrize("space", [str, use_variations])
def test_rotor_from_dxf_is_exported_at_drawn_size(run_example, space):
    result = run_example(
        "rotor-from-dxf", generations=1, edit=lambda text: use_draft_fidelity(space(text))
    )
    assert 0.15 < result["baseline"]["metrics"]["cp"] < 0.35
    best = read_shape("run/best.dxf").in_units("mm")
    assert 2 * best.swept_radius == approx(600, abs=0.2)


def test_unreproducible_baseline_is_refused(run_example):
    with pytest.raises(shapeopt.InputError, match="cannot reproduce the baseline"):
        run_example("rotor-from-dxf", edit=lambda text: use_variations(text).replace("= 22", "= 1"))
