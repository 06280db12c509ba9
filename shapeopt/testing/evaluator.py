"""The contract of an `Evaluator`."""

import pickle
from typing import get_args

import pytest
import shapely

from shapeopt.evaluators.fingerprint import compute_fingerprint_parts, describe_changes
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Evaluator, Metric, Result, Status
from shapeopt.workers.job import Job
from shapeopt.workers.pool import evaluate_in_subprocess
from shapeopt.workers.serialisation import serialise_evaluators


class EvaluatorContract:
    """Tests an evaluator at its cheapest fidelity, with three solves.

    Define the fixture `evaluator`. Override the fixture `shape` unless the evaluator can score a
    square tube of 100 mm.

    Attributes:
        relative_tolerance: Allowed difference between two solves of one design. Raise it for a
            solver with noise.
    """

    relative_tolerance = 1e-9

    @pytest.fixture
    def shape(self) -> Shape:
        """A design that the evaluator scores successfully."""
        return Shape.of(shapely.box(-50, -50, 50, 50) - shapely.box(-40, -40, 40, 40), "mm")

    def test_declares_fidelities_and_metrics(self, evaluator: Evaluator) -> None:
        """`fidelities` holds distinct names, and the optional members have the right types."""
        assert isinstance(evaluator, Evaluator)
        names = evaluator.fidelities
        assert isinstance(names, tuple) and names and len(set(names)) == len(names)
        assert all(isinstance(name, str) and name for name in names)
        assert isinstance(getattr(evaluator, "version", ""), str)
        definitions = getattr(evaluator, "metric_definitions", ())
        assert all(isinstance(metric, Metric) and metric.label for metric in definitions)
        assert len({metric.name for metric in definitions}) == len(definitions)

    def test_worker_repeats_the_score(self, evaluator: Evaluator, shape: Shape) -> None:
        """A design has the same metrics here and in a worker, and solving changes no option."""
        fingerprint, fidelity = compute_fingerprint_parts(evaluator), evaluator.fidelities[0]
        remote = evaluate_in_subprocess(evaluator, Job("contract", shape, fidelity))
        assert remote.ok, remote.message
        assert remote.metrics
        getattr(evaluator, "prepare", lambda: None)()
        local = evaluator.evaluate(shape, fidelity)
        assert local.metrics == pytest.approx(remote.metrics, rel=self.relative_tolerance)
        assert describe_changes(fingerprint, compute_fingerprint_parts(evaluator)) == []

    def test_empty_shape_is_a_failed_result(self, evaluator: Evaluator, shape: Shape) -> None:
        """A design that cannot be scored gives a failure with a cause, and no exception."""
        empty = shape.replace_polygons(shapely.Polygon())
        result = evaluator.evaluate(empty, evaluator.fidelities[0])
        assert isinstance(result, Result) and result.status in get_args(Status)
        assert not result.ok and result.message

    def test_copy_has_the_same_fingerprint(self, evaluator: Evaluator) -> None:
        """The fingerprint does not depend on object identity, so that a run can resume."""
        (copy,) = pickle.loads(serialise_evaluators([evaluator]))
        fingerprints = map(compute_fingerprint_parts, (evaluator, copy))
        assert describe_changes(*fingerprints) == []
