"""The contract of a `ProblemDefinition`."""

import json
from pathlib import Path
from typing import Any

import pytest

import shapeopt
from shapeopt.options import list_options
from shapeopt.planning.overrides import load_problem
from shapeopt.problems.base import ProblemDefinition
from shapeopt.problems.registry import get_problem_class


class ProblemContract:
    """Tests an installed problem definition with a search of two generations.

    Define the fixture `study`: the tables of a small study, with its `problem` key. Paths in it
    must be absolute, and a feasible design must be easy to find.

    Attributes:
        relative_tolerance: Allowed difference between the search's score and that of `evaluate`.
    """

    relative_tolerance = 1e-6

    @pytest.fixture
    def definition(self, study: dict[str, Any]) -> type[ProblemDefinition[Any]]:
        """The registered class of the study's problem."""
        return get_problem_class(study["problem"])

    def test_is_registered_under_its_name(
        self, study: dict[str, Any], definition: type[ProblemDefinition[Any]]
    ) -> None:
        """The entry point's name is the class's `name`, and selects it for the study."""
        assert definition.name == study["problem"]
        assert load_problem(study).get_name() == definition.name

    def test_every_key_is_documented(self, definition: type[ProblemDefinition[Any]]) -> None:
        """Each study key has help text, and each command-line option a keyword of its own."""
        specs = list_options(definition.study_model)
        assert [spec.path for spec in specs if not spec.help] == []
        for command in ("evolve", "evaluate"):
            keywords = [spec.keyword for spec in specs if command in spec.commands]
            assert len(set(keywords)) == len(keywords)

    def test_metadata_is_json(self, study: dict[str, Any]) -> None:
        """The journal can store `get_metadata()` without loss."""
        metadata = dict(load_problem(study).get_metadata())
        assert json.loads(json.dumps(metadata)).keys() == metadata.keys()

    def test_search_resumes_reports_and_exports_the_scored_design(
        self, study: dict[str, Any], tmp_path: Path, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        """A run resumes, is reported from its journal alone, and `evaluate` repeats its score."""
        monkeypatch.chdir(tmp_path)
        options: dict[str, Any] = {"population": 4, "workers": 1, "output": "run", "report": False}
        first = shapeopt.evolve(study, generations=1, **options)
        outcome = shapeopt.evolve(study, generations=2, **options)
        assert outcome.generations == 2 > first.generations
        assert outcome.best is not None
        shapeopt.report_run("run")
        assert Path("run/report.html").is_file()

        objective = outcome.objective_spec.objectives[0].metric
        best = outcome.best
        evaluations = shapeopt.evaluate(best.shape, fidelity=best.fidelity, study=study, workers=1)
        assert evaluations[0].result.ok, evaluations[0].result.message
        actual = {"area": best.scored_shape.area, **evaluations[0].result.metrics}[objective]
        assert actual == pytest.approx(best.metrics[objective], rel=self.relative_tolerance)
