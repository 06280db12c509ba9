from pathlib import Path

import pytest

from shapeopt.errors import InputError
from shapeopt.planning.overrides import load_problem

FLOW_STUDY = {
    "geometry": {"diameter": "600 mm"},
    "evaluator": {
        "name": "flow",
        "speed": 5,
        "timeout": 90,
        "points": [{"tsr": 0.6}, {"tsr": 1.1}],
    },
}


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_study_paths_are_relative_to_file_and_overrides_to_current_directory(tmp_path):
    Path("project").mkdir()
    Path("project/s.toml").write_text('[shapes]\nbaseline = "a.dxf"\nstart = "b.dxf"')
    problem = load_problem("project/s.toml", {"start": ["c.dxf"]}, ["geometry.keep_in=d.dxf"])
    assert problem.study.shapes.baseline == tmp_path / "project/a.dxf"
    assert problem.study.shapes.start == (tmp_path / "c.dxf",)
    assert problem.study.geometry.keep_in == tmp_path / "d.dxf"


def test_option_overrides_assignment_which_overrides_file():
    tables = {"search": {"seed": 1, "population": 5}, "budget": {"solves": 100}}
    study = load_problem(tables, {"seed": 3}, ["search.seed=2", "search.population = 7"]).study
    assert (study.search.seed, study.search.population, study.budget.solves) == (3, 7, 100)
    assert tables["search"] == {"seed": 1, "population": 5}


def test_assignments_take_toml_values_bare_strings_and_indices():
    assignments = [
        "geometry.min_wall=2 mm",
        "geometry.connected=true",
        "constraints.ct_min.min=-0.1",
        'search.fidelities=["draft", "fine"]',
        "evaluator.points.1.tsr=1.3",
    ]
    study = load_problem(FLOW_STUDY, {}, assignments).study
    assert (study.geometry.min_wall, study.geometry.connected) == ("2 mm", True)
    assert (study.constraints["ct_min"].min, study.search.fidelities) == (-0.1, ("draft", "fine"))
    assert study.evaluator.points == ({"tsr": 0.6}, {"tsr": 1.3})


@pytest.mark.parametrize(
    ("options", "assignment", "message"),
    [
        ({}, "search.seed", "expected TABLE.KEY=VALUE"),
        ({}, "search.sead=1", "`set`.*'sead'.*'seed'"),
        ({}, "seed=1", r"belongs under \[search\]"),
        ({}, "search.seed=x", "`set`: search.seed = 'x'"),
        ({}, "evaluator.points.2.tsr=1", "no entry '2'"),
        ({}, "evaluator.speed.max=1", "no entry 'max'"),
        ({"generation": 3}, (), "'generation'.*'generations'"),
        ({"generations": 0}, (), "invalid `generations` 0"),
        ({"baseline": 3}, (), "invalid `baseline` 3: expected a path or a Shape"),
        ({"problem": "roter"}, (), "'roter'.*'rotor'"),
    ],
)
def test_invalid_override_is_named(options, assignment, message):
    with pytest.raises(InputError, match=message):
        load_problem(FLOW_STUDY, options, assignment)


def test_switch_to_openfoam_keeps_operating_points_speed_and_timeout():
    problem = load_problem(FLOW_STUDY, {"evaluator": "openfoam"})
    points = problem.build_evaluator().points
    assert [type(point).__name__ for point in points] == ["OpenFoamEvaluator"] * 2
    assert [point.tsr for point in points] == [0.6, 1.1]
    assert points[0].reynolds == pytest.approx(5 * 0.6 / 1.516e-5)
    assert problem.study.evaluator.timeout == 90


def test_switch_to_unrelated_evaluator_reports_unused_options(caplog):
    table = load_problem(FLOW_STUDY, {"evaluator": "section"}).study.evaluator
    assert (table.get_options(), table.points, table.timeout) == ({}, (), 90)
    assert "speed, points" in caplog.text


def test_evaluate_table_does_not_affect_search():
    assert load_problem({"evaluate": {"write_case": "case"}}).get_evaluator_name() == "flow"


def test_objective_option_replaces_all_objectives_of_file():
    problem = load_problem({"objectives": {"maximize": "cp"}}, {"minimize": "area"})
    assert problem.build_objective_spec().metrics == ["area"]


def test_rotor_option_is_passed_to_custom_evaluator():
    options = {"family": "i-beam", "evaluator": lambda shape, tsr: {}, "tsr": 2}
    assert load_problem(None, options).build_evaluator().options == {"tsr": 2}


@pytest.mark.parametrize(
    ("options", "expected_class", "expected_name"),
    [
        ({}, "RotorProblem", "rotor"),
        ({"evaluator": "section"}, "RotorProblem", "rotor"),
        ({"family": ["bach", "Benesh"], "evaluator": "section"}, "RotorProblem", "rotor"),
        ({"family": "i-beam", "evaluator": "section"}, "CustomProblem", "custom"),
        (
            {"family": "bach", "problem": "custom", "evaluator": "section"},
            "CustomProblem",
            "custom",
        ),
        ({"family": "bach", "problem": "custom", "tsr": 1}, "RotorProblem", "custom"),
    ],
)
def test_problem_follows_key_then_family_then_evaluator(options, expected_class, expected_name):
    problem = load_problem(None, options)
    assert (type(problem).__name__, problem.get_name()) == (expected_class, expected_name)
