"""What a study takes from the user's own part: symmetry, piece count and units."""

from pathlib import Path

import numpy as np
import pytest
import shapely

import shapeopt
from shapeopt import InputError, Shape
from shapeopt.geometry.outline import compute_deviation
from shapeopt.planning.assemble import build_plan
from shapeopt.planning.overrides import load_problem
from shapeopt.problems import BuildContext, DesignSpace

LINK = Path(__file__).parent / "data" / "link.dxf"
SECTION = {"evaluator": {"name": "section"}, "objectives": {"minimize": "area"}}


@pytest.fixture
def plan_study(tmp_path):
    def build_study_plan(tables):
        context = BuildContext(
            run_directory=tmp_path / "run",
            before_building=lambda: None,
            report_progress=lambda fraction, detail: None,
        )
        return build_plan(load_problem(SECTION | tables), context, None)

    return build_study_plan


def describe_part_study(part, **geometry):
    return {
        "shapes": {"drawings": part, "baseline": part, "count": 14},
        "encoding": {"kind": "pca", "field": "distance", "length": 11},
        "geometry": geometry,
    }


@pytest.mark.parametrize("geometry", [{}, {"symmetry": 2}])
def test_symmetry_is_centred_on_off_centre_baseline(plan_study, geometry):
    plan = plan_study(describe_part_study(LINK, **geometry))
    link = plan.problem.baseline
    assert plan.problem.repair.symmetry == 2
    reconstruction, *variations = plan.decode_genomes(
        np.vstack([plan.starts.extra_genomes, plan.encoding.examples[:3]])
    )
    assert compute_deviation(reconstruction, link) < 0.02 * link.extent
    for design in variations:
        assert design.centroid == pytest.approx((50, 0), abs=0.01)
        assert design.extent == pytest.approx(link.extent, rel=0.3)


def test_symmetry_that_baseline_lacks_is_refused_before_dataset_is_built(plan_study, tmp_path):
    with pytest.raises(InputError, match="symmetry = 3, but the baseline has 2-fold"):
        plan_study(describe_part_study(LINK, symmetry=3))
    assert not list(tmp_path.rglob("*.h5"))


def test_piece_count_follows_baseline_unless_connected_is_set(plan_study):
    part = Shape.of(shapely.box(0, 0, 40, 20) | shapely.box(50, 0, 70, 20), "mm")
    broken = part.replace_polygons(part.polygons - shapely.box(18, 0, 22, 20))
    constraints = plan_study(describe_part_study(part)).problem.geometric_constraints
    assert constraints.compute_violations(part) == {}
    assert list(constraints.compute_violations(broken)) == ["piece_count"]
    free = plan_study(describe_part_study(part, connected=False)).problem.geometric_constraints
    assert free.compute_violations(broken) == {}


def test_default_repair_keeps_smallest_hole_of_baseline():
    plate = shapely.box(0, 0, 100, 60) - shapely.Point(30, 30).buffer(0.5)
    tables = describe_part_study(Shape.of(plate, "mm"))
    problem = load_problem(SECTION | tables)
    space = build_constant_space(problem)
    geometry = problem.build_geometry(space)
    assert geometry.repair(geometry.baseline).holes == 1


def build_constant_space(problem):
    class ConstantEncoding:
        dimension, identity, examples = 1, "constant", np.zeros((1, 1))

        def decode(self, genomes):
            return [problem.reference_drawing for _ in genomes]

        def encode(self, shapes):
            return np.zeros((len(shapes), 1))

    return DesignSpace(encoding=ConstantEncoding(), description="", pixel_size=0.4)


def test_keep_out_without_units_is_read_in_study_units(plan_study, tmp_path):
    shapeopt.write_shape(Shape.of(shapely.box(-20, -20, 20, 20)), tmp_path / "duct.wkt")
    tables = {
        "shapes": {"family": "parabolic", "units": "mm"},
        "geometry": {"keep_out": tmp_path / "duct.wkt", "keep_in": tmp_path / "duct.wkt"},
    }
    constraints = plan_study(tables).problem.geometric_constraints
    assert constraints.keep_out.bounds == pytest.approx((-0.02, -0.02, 0.02, 0.02))
    assert constraints.keep_in.bounds == constraints.keep_out.bounds
