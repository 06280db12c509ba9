from pathlib import Path
from typing import Annotated, Literal

import click
import pytest
from click.testing import CliRunner

from shapeopt.cli.model_options import add_model_options
from shapeopt.errors import InputError
from shapeopt.options import (
    LOWER_CASE,
    Count,
    File,
    Length,
    Names,
    Numbers,
    Positive,
    Table,
    list_options,
    option,
    validate_keywords,
)


class PumpConfig(Table):
    speed: Positive = option("Shaft speed.", default=25.0, unit="rad/s")
    stage_count: Count | None = option("Stages.", default_text="from the head", keyword="stages")
    bore: Length | None = option("Bore.")
    fluid: Annotated[Literal["oil", "water"], LOWER_CASE] = option("Fluid.", default="water")
    layers: Names = option("Layer.", default=(), flags=["--layer"])
    heads: Numbers | None = option("Heads.")
    output: File | None = option("Output file.", flags=["-o", "--output"])
    primed: bool = option("Prime the pump.", default=True)
    reversed: bool = option("Run backwards.", default=False)


class PlantConfig(Table):
    pump: PumpConfig | None = None
    spares: tuple[PumpConfig, ...] = ()


def invoke_command(*arguments):
    configs = []

    @click.command()
    @add_model_options(PumpConfig)
    def command(**options):
        configs.append(validate_keywords(PumpConfig, options))

    result = CliRunner().invoke(command, arguments, catch_exceptions=False)
    return configs[0] if configs else " ".join(result.output.split())


def test_list_options_describes_nested_and_repeated_tables():
    specs = {spec.key: spec for spec in list_options(PlantConfig)}
    speed = specs["pump.speed"]
    assert (speed.unit, speed.default, speed.help) == ("rad/s", 25, "Shaft speed.")
    assert specs["pump.bore"].unit == "length"
    assert specs["pump.fluid"].choices == ("oil", "water")
    assert specs["spares.speed"].is_in_array and not speed.is_in_array


def test_command_without_options_gives_model_defaults():
    assert invoke_command() == PumpConfig()


def test_command_options_equal_python_keywords():
    arguments = "--speed 3 --stages 2 --bore 4mm --fluid OIL --layer a --layer b --heads 1,2.5"
    keywords = {"speed": 3, "stages": 2, "bore": "4mm", "fluid": "oil", "layers": ["a", "b"]}
    keywords |= {"heads": [1, 2.5], "output": "x", "primed": False, "reversed": True}
    config = invoke_command(*arguments.split(), "-o", "x", "--no-primed", "--reversed")
    assert config == validate_keywords(PumpConfig, keywords)
    assert (config.stage_count, config.heads, config.output) == (2, (1, 2.5), Path.cwd() / "x")


def test_help_shows_unit_default_and_choices():
    text = invoke_command("--help")
    assert "--speed NUMBER Shaft speed. [unit: rad/s] [default: 25]" in text
    assert "--stages INTEGER Stages. [default: from the head]" in text
    assert "--fluid [oil|water]" in text


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"stages": 0}, "invalid `stages` 0: it should be greater than or equal to 1"),
        ({"speed": True}, "invalid `speed` True: expected a number"),
        ({"speed": float("nan")}, "invalid `speed` nan"),
        ({"bore": "2,5 mm"}, "invalid `bore` '2,5 mm'.*decimal point"),
        ({"bore": -1}, "invalid `bore` -1.*above zero"),
        ({"sped": 1}, "'sped'.*'speed'"),
    ],
)
def test_validate_keywords_names_keyword_and_value(keywords, message):
    with pytest.raises(InputError, match=message):
        validate_keywords(PumpConfig, keywords)
