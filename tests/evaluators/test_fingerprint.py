"""A fingerprint changes, and names the cause, exactly when scores could change."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

from shapeopt.evaluators.fingerprint import (
    UNVERIFIED,
    compute_fingerprint_parts,
    describe_changes,
    mark_solver_outputs,
    migrate_format_1_fingerprint,
)
from shapeopt.evaluators.multipoint import MultipointEvaluator
from shapeopt.evaluators.registry import convert_to_evaluator, make_evaluator
from shapeopt_surrogates.section import SectionEvaluator

STUDY_FILES = {
    "solver.py": """
from pathlib import Path
import materials
from library.beams import get_length

def score(shape, deck: Path | None = None, cases: set[str] = frozenset(), table=""):
    from lazily import FACTOR
    load = Path(__file__).parent / "inputs" / "load.txt"
    return {"mass": materials.DENSITY * get_length() * FACTOR}

if __name__ == "__main__":
    print("generations", 10, "study.toml")
""",
    "materials.py": "DENSITY = 2700\n",
    "lazily.py": "FACTOR = 1\n",
    "unused.py": "FACTOR = 1\n",
    "library/__init__.py": "",
    "library/beams.py": "from .sizes import LENGTH\ndef get_length():\n    return LENGTH\n",
    "library/sizes.py": "LENGTH = 1\n",
    "inputs/load.txt": "1000\n",
    "inputs/deck.inp": "*INCLUDE, INPUT=steel.inp\n** see study.toml\n",
    "inputs/steel.inp": "210000\n",
    "other/deck.inp": "1\n",
    "template/job.inp": "1\n",
    "run.sh": 'python "$(dirname "$0")/solver.py"\n',
    "study.toml": "[budget]\nsolves = 10\n",
}
FUNCTION = ("solver.py:score", {})


def make_command(command, **options):
    return "command", {"command": command, **options}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in STUDY_FILES.items():
        (tmp_path / "study" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "study" / name).write_text(text)
    (tmp_path / "study/run.sh").chmod(0o755)
    return tmp_path / "study"


def compute_parts(directory, name, options):
    return compute_fingerprint_parts(make_evaluator(name, options, directory))


def append_text(path, text):
    path.write_text(path.read_text() + text)


@pytest.mark.parametrize(
    ("evaluator", "edited_file", "expected"),
    [
        (FUNCTION, "solver.py", "file solver.py was edited"),
        (FUNCTION, "materials.py", "file materials.py was edited"),
        (FUNCTION, "lazily.py", "file lazily.py was edited"),
        (FUNCTION, "library/sizes.py", "file library/sizes.py was edited"),
        (FUNCTION, "inputs/load.txt", "file load.txt was edited"),
        (FUNCTION, "unused.py", None),
        (FUNCTION, "study.toml", None),
        ((FUNCTION[0], {"deck": "other/deck.inp"}), "other/deck.inp", "file deck.inp was edited"),
        ((FUNCTION[0], {"table": "other/deck.inp"}), "other/deck.inp", "file deck.inp was edited"),
        ((FUNCTION[0], {"deck": "other"}), "other/deck.inp", "directory other has changed"),
        (
            make_command("x {study_dir}/other/deck.inp"),
            "other/deck.inp",
            "file deck.inp was edited",
        ),
        (make_command("x --in={study_dir}/other"), "other/deck.inp", "directory other has changed"),
        (make_command("x -i{study_dir}/inputs/deck.inp"), "inputs/steel.inp", "steel.inp was"),
        (make_command("sh -c 'x {study_dir}/inputs/steel.inp'"), "inputs/steel.inp", "steel.inp"),
        (make_command("python {study_dir}/solver.py"), "materials.py", "file materials.py was"),
        (make_command("run.sh {shape}"), "run.sh", "file run.sh was edited"),
        (make_command("run.sh {shape}"), "library/sizes.py", "file library/sizes.py was edited"),
        (make_command("x", template="template"), "template/job.inp", "file job.inp was edited"),
        (
            make_command("x {study_dir}/inputs/{fidelity}.txt", fidelities=["coarse", "load"]),
            "inputs/load.txt",
            "file load.txt was edited",
        ),
        (make_command("x {study_dir}"), "study.toml", None),
    ],
)
def test_edited_input_is_named(study, evaluator, edited_file, expected):
    stored = compute_parts(study, *evaluator)
    append_text(study / edited_file, "EDITED = 2\n")
    changes = describe_changes(stored, compute_parts(study, *evaluator))
    assert len(changes) == bool(expected)
    assert not expected or expected in changes[0]


def test_comments_docstrings_and_main_block_are_ignored(study):
    stored = compute_parts(study, *FUNCTION)
    source = (study / "solver.py").read_text().replace("10", "20")
    (study / "solver.py").write_text(f'"""A docstring."""\n# A comment.\n{source}')
    assert compute_parts(study, *FUNCTION) == stored


@pytest.mark.parametrize(
    "evaluator",
    [
        (FUNCTION[0], {"deck": "inputs/deck.inp"}),
        make_command("run.sh {study_dir}/inputs", template="template"),
    ],
)
def test_moved_study_is_unchanged(study, evaluator):
    stored = compute_parts(study, *evaluator)
    moved = shutil.move(study, study.with_name("moved"))
    assert compute_parts(moved, *evaluator) == stored


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"deck": "inputs/deck.inp"}, {"deck": "other/deck.inp"}, "file deck.inp was edited"),
        ({"cases": ["a", "b"]}, {"cases": ["a", "c"]}, 'option cases: ["a", "b"] -> ["a", "c"]'),
        ({"deck": "inputs/remote"}, {"deck": "other/remote"}, "file remote was edited"),
        ({}, {"table": 3}, "option table was added"),
    ],
)
def test_changed_option_is_named(study, before, after, expected):
    stored, current = (compute_parts(study, FUNCTION[0], options) for options in (before, after))
    assert expected in describe_changes(stored, current)


def test_solver_version_is_named(monkeypatch):
    @dataclass(frozen=True)
    class Wrapper:
        solver: SectionEvaluator
        output_directory: Path = field(compare=False)
        fidelities: ClassVar = ("standard",)

        def evaluate(self, shape, fidelity):
            return self.solver.evaluate(shape, fidelity)

    def compute_all(output_directory):
        solver = SectionEvaluator()
        evaluators = (solver, Wrapper(solver, output_directory), MultipointEvaluator((solver,) * 2))
        return list(map(compute_fingerprint_parts, evaluators))

    stored = compute_all(Path("a"))
    monkeypatch.setattr(SectionEvaluator, "version", "99")
    assert list(map(describe_changes, stored, compute_all(Path("b")), strict=True)) == [
        ["version: 1 -> 99"],
        ["solver: version: 1 -> 99"],
        ["point 1: version: 1 -> 99", "point 2: version: 1 -> 99"],
    ]


def test_function_object_follows_closures_helpers_and_bound_arguments():
    def build_parts(load=1.0, exponent=2, samples=(1, 2), bound=1):
        array = np.array(samples)

        def compute_stress(area):
            return load / area

        def score(shape, factor, power=exponent):
            return {"stress": compute_stress(shape.area) ** power * array.sum() * factor}

        return compute_fingerprint_parts(convert_to_evaluator(partial(score, factor=bound)))

    assert build_parts() == build_parts()
    assert describe_changes(build_parts(), build_parts(load=2)) == ["variable load: 1.0 -> 2.0"]
    assert describe_changes(build_parts(), build_parts(samples=(1, 3))) == [
        "variable array has changed"
    ]
    assert describe_changes(build_parts(), build_parts(exponent=3))[0].endswith("score has changed")
    assert describe_changes(build_parts(), build_parts(bound=2))[0].startswith("bound arguments")


def test_private_attributes_of_a_user_class_are_options():
    class Solver:
        fidelities = ("standard",)

        def __init__(self, load):
            self._load = load

        def evaluate(self, shape, fidelity):
            raise NotImplementedError

    stored, current = (compute_fingerprint_parts(Solver(load)) for load in (1, 2))
    assert describe_changes(stored, current) == ["option _load: 1.0 -> 2.0"]


NOISY_SCRIPT = """
import argparse, json, logging, pathlib, random, sys
import numpy as np
import materials
from shapeopt.evaluators.fingerprint import compute_fingerprint_parts
from shapeopt.evaluators.registry import convert_to_evaluator

generator, legacy, log = np.random.default_rng(), random.Random(), logging.getLogger("solver")
arguments = argparse.Namespace(load=1.0, generations=sys.argv[1])
HERE = pathlib.Path(__file__).parent
NAMES = {"alpha", "beta", "gamma", "delta"}

def score(shape, cases=frozenset("abcdef")):
    log.info(HERE / "inputs/load.txt", NAMES, shape.units in {"m", "mm", "in"})
    return {"mass": materials.DENSITY * arguments.load + generator.normal() + legacy.random()}

print(json.dumps(compute_fingerprint_parts(convert_to_evaluator(score))))
"""


def test_noisy_function_is_unchanged_in_another_process(study):
    def run_script(seed):
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        command = [sys.executable, study / "search.py", seed]
        return json.loads(subprocess.check_output(command, env=environment))

    (study / "study.toml").unlink()
    (study / "search.py").write_text(NOISY_SCRIPT)
    stored = run_script("1")
    (study / "search.py").write_text(f"\n\nUNRELATED = 1\n{NOISY_SCRIPT}")
    append_text(study / "materials.py", "DENSITY = 7800\n")
    assert "file load.txt" in stored
    assert describe_changes(stored, run_script("2")) == ["file materials.py was edited"]


@pytest.mark.parametrize("output", ["calls.txt", "inputs/load.txt"])
def test_file_that_the_solver_writes_is_not_an_input(study, output):
    evaluator = make_command(f"x {{study_dir}}/other/deck.inp --log {{study_dir}}/{output}")
    before = compute_parts(study, *evaluator)
    (study / output).write_text("first solve")
    stored = mark_solver_outputs(before, compute_parts(study, *evaluator))
    (study / output).write_text("later solves")
    (study / "other/deck.inp").write_text("2")
    assert describe_changes(stored, compute_parts(study, *evaluator)) == [
        "file deck.inp was edited"
    ]


def test_format_1_built_in_solver():
    identity = '{"SectionEvaluator": {"units": null}}'
    for units, expected in ((None, []), ("mm", ['option units: null -> "mm"'])):
        evaluator = SectionEvaluator(units)
        stored = migrate_format_1_fingerprint(evaluator, identity, "")
        assert UNVERIFIED not in stored.values()
        assert describe_changes(stored, compute_fingerprint_parts(evaluator)) == expected


def test_format_1_vouches_only_for_the_file_that_it_hashed(study):
    # Both values were written by format 1.
    identity = '{"f.py:score": ["score", {"load": 2.0}]}'
    digest = "fa157441ee3eba50710ead101939ffa3"
    (study / "f.py").write_text("import materials\ndef score(shape, load=1.0): ...\n")

    def migrate_run(load):
        evaluator = make_evaluator("f.py:score", {"load": load}, study)
        stored = migrate_format_1_fingerprint(evaluator, identity, digest)
        unverified = [name for name, value in stored.items() if value == UNVERIFIED]
        return describe_changes(stored, compute_fingerprint_parts(evaluator)), unverified

    assert migrate_run(2) == ([], ["file materials.py"])
    assert migrate_run(3)[0] == ["option load: 2.0 -> 3.0"]
    append_text(study / "f.py", "LOAD = 3\n")
    assert migrate_run(2)[0] == ["file f.py was edited"]
