import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely

import shapeopt
from shapeopt import Parameter, Shape

PLATE_ENCODER = Path(__file__).parents[1] / "formats" / "models" / "field.safetensors"
SMALL = {"generations": 2, "population": 4, "workers": 1, "surrogate": False, "report": False}


class Rectangles:
    """A family that is given as an object."""

    parameters, units, bounds = (Parameter("width", 1, 3),), "cm", (0, 0, 3, 1)

    def build(self, values):
        return Shape.of(shapely.box(0, 0, values["width"], 1), "cm")


class RectangleEncoding:
    """An invertible encoding that is given as an object."""

    dimension, identity, examples = 1, "rectangles", np.linspace(1, 3, 9)[:, None]

    def decode(self, genomes):
        return [Rectangles().build({"width": width}) for (width,) in genomes]

    def encode(self, shapes):
        return np.array([[shape.bounds[2]] for shape in shapes])


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_family_is_accepted_as_object():
    outcome = shapeopt.evolve(family=Rectangles(), evaluator="section", maximize="area", **SMALL)
    assert outcome.best.shape.units == "cm" and 2 < outcome.best.metrics["area"] <= 3


def test_encoder_baseline_and_start_are_accepted_as_objects():
    baseline, start = (Shape.of(shapely.box(0, 0, width, 10), "mm") for width in (15, 29))
    outcome = shapeopt.evolve(
        encoder=RectangleEncoding(),
        baseline=baseline,
        start=[start],
        evaluator="section",
        maximize="area",
        **SMALL,
    )
    assert outcome.baseline.metrics["area"] == pytest.approx(1.5)
    assert outcome.starts["start 1"].metrics["area"] == pytest.approx(2.9)
    assert outcome.best.metrics["area"] >= 2.9 - 1e-9


def test_first_generation_contains_start_that_encoder_cannot_represent():
    start = Shape.of(shapely.box(0, 0, 2, 1) - shapely.Point(1, 0.5).buffer(0.3), "cm")
    study = {"encoder": RectangleEncoding(), "evaluator": "section", "minimize": "area", **SMALL}
    with pytest.raises(shapeopt.InputError, match="cannot reproduce the baseline"):
        shapeopt.evolve(baseline=start, **study)
    outcome = shapeopt.evolve(baseline=start, start=start, **study)
    first_generation = [
        row for row in outcome.history if row.design.genome.size and row.design.generation == 0
    ]
    assert start.digest in [row.design.digest for row in first_generation]
    assert sum(row.metrics["holes"] for row in first_generation) > 1
    resumed = shapeopt.evolve(baseline=start, start=start, **study | {"generations": 3})
    assert resumed.generations == 3


def test_baseline_outside_dataset_is_refused_before_training():
    shapes = {"family": Rectangles(), "count": 14, "baseline": Rectangles().build({"width": 9})}
    with pytest.raises(shapeopt.InputError, match="outside the dataset's images"):
        shapeopt.check({"shapes": shapes}, encoding="rrae", evaluator="section", maximize="area")


def test_object_that_is_no_encoder_is_refused():
    with pytest.raises(shapeopt.InputError, match=r"invalid `encoder`.*decode"):
        shapeopt.check(encoder=Rectangles(), evaluator="section", maximize="area")


def test_other_shapes_in_directory_are_not_searched_as_rotors(cli):
    assert cli("generate-dataset", "--family", "i-beam", "--count", 14, "--size", 64).status == 0
    assert cli("evolve", "--encoding", "pca").is_input_error("dataset.h5", "i-beam", "--evaluator")
    shutil.copy(PLATE_ENCODER, "encoder.safetensors")
    for options in ([], ["--evaluator", "flow"], ["--problem", "rotor"]):
        assert cli("evolve", *options).is_input_error("encoder.safetensors", "plate", "rotor")


def test_beam_family_needs_evaluator(cli):
    assert cli("evolve", "--family", "i-beam").is_input_error("i-beam", "--evaluator section")
