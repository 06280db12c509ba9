"""The contract of a `Family`."""

import math
import pickle

import pytest
import shapely

from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Family
from shapeopt.units import METRES_PER_UNIT, UNSPECIFIED


class FamilyContract:
    """Tests a family on a space-filling sample of its members. Define the fixture `family`.

    Attributes:
        sample_count: Number of members that are built.
    """

    sample_count = 16

    def test_declares_parameters_units_and_bounds(self, family: Family) -> None:
        """Parameters have distinct names and finite ranges, and the bounds have an area."""
        names = [parameter.name for parameter in family.parameters]
        assert names and len(set(names)) == len(names)
        for parameter in family.parameters:
            assert -math.inf < parameter.low <= parameter.high < math.inf, parameter
            assert parameter.step is None or parameter.step > 0, parameter
        assert family.units in (*METRES_PER_UNIT, UNSPECIFIED)
        x0, y0, x1, y1 = family.bounds
        assert x0 < x1 and y0 < y1

    def test_members_are_valid_distinct_and_within_bounds(self, family: Family) -> None:
        """Members are valid polygons in the declared units, inside the declared box."""
        shapes = [build_member(family, r) for r in sample_parameters(family, self.sample_count, 0)]
        box = shapely.box(*family.bounds)
        box = box.buffer(1e-6 * box.length)
        for shape in shapes:
            assert shape.polygons.is_valid, shapely.is_valid_reason(shape.polygons)
            assert shape.units == family.units
            assert box.contains(shape.polygons), (shape.bounds, family.bounds)
        assert len({shape.digest for shape in shapes}) > 1

    @pytest.mark.parametrize("bound", ["low", "high"])
    def test_builds_a_shape_at_the_parameter_bounds(self, family: Family, bound: str) -> None:
        """A search reaches the bounds. A member there may be empty, but raises no exception."""
        values = {parameter.name: getattr(parameter, bound) for parameter in family.parameters}
        assert isinstance(family.build(values), Shape)

    def test_copy_builds_the_same_member(self, family: Family) -> None:
        """Building is deterministic, also after the family is sent to another process."""
        import cloudpickle

        (row,) = sample_parameters(family, 1, 1)
        copy = pickle.loads(cloudpickle.dumps(family))
        assert build_member(copy, row).digest == build_member(family, row).digest
