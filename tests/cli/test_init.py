import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from shapeopt.options import list_options
from shapeopt.planning.overrides import load_problem
from shapeopt.problems.registry import BUILT_IN, get_problem_class, list_study_options
from shapeopt.problems.study_file import StudyKeyError, validate_tables


def test_template_is_default_study_and_is_not_overwritten(cli):
    assert cli("init").status == 0
    assert load_problem("study.toml").study == load_problem().study
    assert cli("init").is_input_error("exists", "--force")


@pytest.mark.parametrize("problem", BUILT_IN)
def test_template_lists_every_key_with_valid_value(cli, problem):
    assert cli("init", "--problem", problem).status == 0
    text = re.sub(r"(?m)^# (?=\[|\w+ = )", "", Path("study.toml").read_text())
    tables, model = tomllib.loads(text), get_problem_class(problem).study_model
    for spec in list_options(model):
        value = tables
        for key in spec.path:
            value = (value[0] if isinstance(value, list) else value)[key]
    try:
        validate_tables(model, tables, Path.cwd())
    except StudyKeyError as error:  # Keys may exclude each other, but none is invalid alone.
        assert error.path not in [spec.path for spec in list_options(model)], error


def test_every_study_key_has_help():
    specs = [spec for options in list_study_options().values() for spec in options]
    assert [spec.key for spec in specs if not spec.help.endswith(".")] == []
    assert {"m/s"} == {spec.unit for spec in specs if spec.key == "evaluator.speed"}


@pytest.mark.parametrize("command", ["evolve", "evaluate"])
def test_help_imports_no_numerical_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "shapeopt", command, "--help"]
    process = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "--speed" in process.stdout
    assert not re.search(r"\| +(numpy|numba|torch)$", process.stderr, re.MULTILINE)
