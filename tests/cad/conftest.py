import ezdxf
import numpy as np
import pytest
import shapely

from shapeopt.geometry.shape import Mark, Shape


@pytest.fixture
def write_dxf(tmp_path):
    """`write_dxf(draw)` calls `draw(model_space)`, saves the document and returns its path."""

    def save_document(draw, units=4, version="R2010", **options):
        document = ezdxf.new(version, units=units, setup=["linetypes"])
        draw(document.modelspace())
        document.saveas(tmp_path / "drawing.dxf", **options)
        return tmp_path / "drawing.dxf"

    return save_document


@pytest.fixture
def write_text(tmp_path):
    """`write_text(name, text)` writes the text without newline translation and returns its path."""

    def save_text(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save_text


@pytest.fixture
def bracket():
    """An L in mm with a smooth window, a marked bolt hole and a marked part of its base."""
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    window = (7 + np.cos(3 * angles)) * np.exp(1j * angles) + (15 + 40j)
    bolt = shapely.Point(80, 10).buffer(4, quad_segs=60).exterior
    outer = [(0, 0), (100, 0), (100, 20), (30, 20), (30, 60), (0, 60)]
    polygon = shapely.Polygon(outer, [np.column_stack([window.real, window.imag]), bolt])
    marks = (
        Mark("BOLT", shapely.LineString(bolt.coords)),
        Mark("MOUNT", shapely.LineString([(10, 0), (60, 0)])),
    )
    return Shape.of(polygon, "mm", marks)


@pytest.fixture(scope="session")
def make_random_shape():
    """`make_random_shape(seed)` returns blobs and boxes with holes, of any size and unit."""

    def make_shape(seed):
        rng = np.random.default_rng(seed)
        angles = np.linspace(0, 2 * np.pi, rng.integers(60, 500), endpoint=False)
        waves = sum(rng.normal(0, 0.2 / k) * np.cos(k * angles + k) for k in range(2, 6))
        blob = np.exp(waves + 1j * angles)
        solid = shapely.Polygon(np.column_stack([blob.real, blob.imag]))
        solid |= shapely.box(0, -0.1, rng.uniform(1.5, 2), 0.2)
        solid -= shapely.Point(rng.normal(0, 0.05, 2)).buffer(rng.uniform(0.1, 0.3))
        solid |= shapely.LineString(rng.uniform(2.5, 4, (2, 2))).buffer(0.05)
        shape = Shape.of(solid, str(rng.choice(["mm", "m", "in", "cm"])))
        shape = shape.rotated(rng.uniform(0, 360)).translated(*rng.normal(0, 3, 2))
        return shape.scaled(10 ** rng.uniform(-1, 2.5))

    return make_shape
