import click
import pytest

from shapeopt.cli.main import COMMAND_SUMMARIES, replace_keywords
from shapeopt.cli.output import format_table


@click.command()
@click.option("--force", is_flag=True)
@click.option("--surrogate/--no-surrogate")
@click.option("--from", "sources")
@click.option("-s", "--section-height")
def example_command(**options):
    pass


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("replace it with `force=True`", "replace it with --force"),
        ("set `surrogate=False`", "set --no-surrogate"),
        ("`sources` needs `section_height='3mm'`", "--from needs --section-height 3mm"),
        ("the layer `other` is empty", "the layer `other` is empty"),
    ],
)
def test_python_keywords_are_replaced_with_options(message, expected):
    assert replace_keywords(message, example_command) == expected


@pytest.mark.parametrize("name", COMMAND_SUMMARIES)
def test_every_listed_command_loads(cli, name):
    assert name in cli("--help").out
    assert cli(name, "--help").out.startswith(f"Usage: shapeopt {name}")


def test_table_cells_are_not_interpreted_as_markup():
    table = format_table([("[red]a:smile:", 1.234), ("b", None)], {"x [mm]": ".1f"})
    assert [line.split() for line in table.splitlines()] == [
        ["x", "[mm]"],
        ["[red]a:smile:", "1.2"],
        ["b", "-"],
    ]
