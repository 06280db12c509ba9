import numpy as np
import pytest
import shapely
from pytest import approx
from sectionproperties.analysis import Section
from sectionproperties.pre import CompoundGeometry, Geometry

from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.geometry.shape import Shape
from shapeopt.planning.families import make_family
from shapeopt_surrogates.section import SectionEvaluator


@pytest.mark.parametrize("name", ["beam", "i-beam", "hollow-beam", "extrusion"])
def test_agrees_with_sectionproperties(name):
    family = make_family(name)
    shape = build_member(family, sample_parameters(family, 1, 3)[0]).rotated(25)
    shape = shape.replace_polygons(shape.polygons | shapely.box(150, 20, 170, 90))
    geometry = CompoundGeometry([Geometry(part) for part in shape.polygons.geoms])
    section = Section(geometry.create_mesh(0, coarse=True))
    section.calculate_geometric_properties()
    actual = SectionEvaluator().evaluate(shape, "standard").metrics
    expected = {
        ("area",): [section.get_area()],
        ("cx", "cy"): section.get_c(),
        ("ixx", "iyy", "ixy"): section.get_ic(),
        ("i11", "i22"): section.get_ip(),
        ("zxx_top", "zxx_bottom", "zyy_right", "zyy_left"): section.get_z(),
        ("rx", "ry"): section.get_rc(),
    }
    for names, values in expected.items():
        assert [actual[key] for key in names] == approx(list(values), rel=1e-9)
    assert np.sin(np.radians(actual["phi"] - section.get_phi())) == approx(0, abs=1e-9)


def test_rectangle_far_from_the_origin_in_other_units():
    bar = Shape.of(shapely.box(1e4, 1e4, 1e4 + 0.03, 1e4 + 0.1), "m")
    metrics = SectionEvaluator(units="mm").evaluate(bar, "standard").metrics
    assert (metrics["ixx"], metrics["zxx"]) == approx((30 * 100**3 / 12, 30 * 100**2 / 6))


def test_empty_section_is_invalid():
    assert SectionEvaluator().evaluate(Shape.of(shapely.Polygon()), "standard").status == "invalid"


def test_every_metric_has_a_definition_and_separate_pieces_a_warning():
    evaluator = SectionEvaluator(units="mm")
    result = evaluator.evaluate(Shape.of(shapely.box(0, 0, 1, 1) | shapely.box(2, 0, 3, 1)))
    units = {metric.name: metric.unit for metric in evaluator.metric_definitions}
    assert units.keys() == result.metrics.keys() and units["ixx"] == "mm^4"
    assert [warning.code for warning in result.warnings] == ["disconnected_section"]
