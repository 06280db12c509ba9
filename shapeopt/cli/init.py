"""`shapeopt init`."""

from pathlib import Path

import click

from shapeopt.cli.options import FILE, force_option, json_option
from shapeopt.cli.output import print_result


@click.command()
@click.argument("path", default="study.toml", type=FILE)
@click.option(
    "--problem", metavar="NAME", help="The problem whose keys are listed.  [default: rotor]"
)
@force_option
@json_option
def command(path: Path, problem: str | None, force: bool, as_json: bool) -> None:
    """Write a study file that lists every key, with its unit, default and help."""
    from shapeopt.files import write_atomically
    from shapeopt.outputs import check_output_file
    from shapeopt.problems.registry import DEFAULT_PROBLEM, get_problem_class
    from shapeopt.problems.template import format_template

    definition = get_problem_class((problem or DEFAULT_PROBLEM).lower())
    check_output_file(path, force=force)
    with write_atomically(path) as temporary:
        template = format_template(definition, sets_problem=problem is not None)
        temporary.write_text(template, encoding="utf-8")
    print_result(
        {"path": str(path)}, f"Wrote {path}. Edit it, then run: shapeopt evolve {path}", as_json
    )
