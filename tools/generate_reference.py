"""Generate the manual's option, study-key and API references, which its pages include."""

import html
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

import shapeopt
from shapeopt.cli.main import program
from shapeopt.options import OptionSpec
from shapeopt.problems.registry import list_study_options

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "dist/reference"


def format_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Render a Markdown table whose first column is code."""
    lines = [" | ".join(headings), " | ".join("---" for _ in headings)]
    for name, *cells in rows:
        texts = [html.escape(cell, quote=False).replace("[", "&#91;") for cell in cells]
        row = [f"<code>{html.escape(name)}</code>", *texts]
        lines.append(" | ".join(" ".join(cell.split()).replace("|", "&#124;") for cell in row))
    return "".join(f"| {line} |\n" for line in lines)


def iter_command_sections(group: click.Group, parent: click.Context) -> Iterator[str]:
    """Yield one section for each command below `group`."""
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from iter_command_sections(command, context)
            continue
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        records = [parameter.get_help_record(context) for parameter in command.params]
        table = format_table(("Option", "Description"), filter(None, records))
        description = command.help.replace("\b", "")
        yield f"## {context.command_path}\n\n`{usage}`\n\n{description}\n\n{table}"


def generate_options() -> str:
    """Return the reference of all commands and their options."""
    root = click.Context(program, info_name="shapeopt", show_default=True)
    return "\n".join(iter_command_sections(program, root))


def format_keys(title: str, specs: Iterable[OptionSpec]) -> str:
    """Render one section of study keys."""
    rows = [
        (s.key, s.help, s.unit, s.default_text, f"`{s.flags[-1]}`" if s.commands else "")
        for s in specs
    ]
    return f"## {title}\n\n" + format_table(
        ("Key", "Description", "Unit", "Default", "Option"), rows
    )


def generate_study_keys() -> str:
    """Return the reference of the common study keys, then of each problem's additional keys."""
    return "\n".join(
        format_keys("All problems" if index == 0 else f"The `{name}` problem", specs)
        for index, (name, specs) in enumerate(list_study_options().items())
    )


def generate_api() -> str:
    """Return one mkdocstrings directive for each name in `shapeopt.__all__`."""
    return "\n".join(
        f"::: shapeopt.{module}.{name}\n    options: {{show_root_full_path: false}}\n"
        for name, module in shapeopt._MODULES.items()
    )


GENERATORS = {"options": generate_options, "study-keys": generate_study_keys, "api": generate_api}


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name, generate_text in GENERATORS.items():
        (OUTPUT_DIRECTORY / f"{name}.md").write_text(generate_text(), encoding="utf-8")
