import pytest
import shapely

from shapeopt.geometry import Mark, Shape


@pytest.fixture
def cantilever():
    """A 60 x 30 mm plate, marked WALL on its left edge, with a hole marked PIN near its tip."""
    hole = shapely.Point(52, 15).buffer(3, quad_segs=24)
    marks = (
        Mark("WALL", shapely.LineString([(0, 0), (0, 30)])),
        Mark("PIN", shapely.LineString(hole.exterior.coords)),
    )
    return Shape.of(shapely.box(0, 0, 60, 30) - hole, "mm", marks)


@pytest.fixture
def tables(cantilever):
    """The study of the lightest such cantilever."""
    return {
        "problem": "structure",
        "shapes": {"baseline": cantilever},
        "geometry": {"thickness": "4 mm", "min_wall": "3 mm"},
        "material": {"youngs_modulus": 70_000},
        "supports": [{"layer": "WALL"}],
        "loads": [{"layer": "PIN", "bearing": [0, -600]}],
        "constraints": {"stress_max": {"max": 120}},
    }
