"""Generates the commented study file that `shapeopt init` writes."""

import json
import textwrap

from shapeopt.options import OptionSpec, find_table_model, list_options
from shapeopt.problems.registry import ProblemClass

LINE_WIDTH = 100
HEADER = """\
## A shapeopt study. Remove the leading "# " from a line to set that key.
## Paths are relative to this file. A length is a string with a unit ("2 mm"), or a number in the
## units of the shapes.
##
##     shapeopt evolve study.toml --check    solve the baseline once
##     shapeopt evolve study.toml            run, resume or extend the search
"""


def format_template(definition: ProblemClass, *, sets_problem: bool) -> str:
    """Format a study file that lists every key of a problem, commented out, with its help.

    Args:
        definition: The problem whose keys are listed.
        sets_problem: Whether the `problem` key is set, or left to be inferred from the shapes.
    """
    model = definition.study_model
    top_level: list[str] = []
    tables: dict[tuple[str, ...], list[str]] = {}
    for spec in list_options(model):
        parent = spec.path[:-1]
        if spec.path == ("problem",):
            assignment = f'{"" if sets_problem else "# "}problem = "{definition.name}"'
            top_level += [*_format_help(spec), assignment]
        elif not parent and dict in spec.types:
            tables[spec.path] = [*_format_help(spec), f"[{spec.key}]", f"# {spec.example or ''}"]
        elif not parent:
            top_level += _format_key(spec)
        else:
            if parent not in tables:
                field = model.model_fields[parent[0]]
                summary = (find_table_model(field).__doc__ or "").strip().partition("\n")[0]
                name = ".".join(parent)
                # An empty optional or repeated table would be invalid, so its header is a comment.
                is_optional = field.get_default(call_default_factory=False) is None
                prefix = "# " if is_optional and not field.default_factory else ""
                header = f"# [[{name}]]" if spec.is_in_array else f"{prefix}[{name}]"
                tables[parent] = [*_wrap_comment(summary), header]
            tables[parent] += _format_key(spec)
    return "\n".join(
        [HEADER, *("\n".join(lines) + "\n" for lines in (top_level, *tables.values()))]
    )


def _format_key(spec: OptionSpec) -> list[str]:
    example = spec.example or ("" if spec.default is None else json.dumps(spec.default))
    return [*_format_help(spec), f"# {spec.path[-1]} = {example}".rstrip()]


def _format_help(spec: OptionSpec) -> list[str]:
    sentences = [spec.help]
    if spec.choices:
        sentences.append(f"One of: {', '.join(spec.choices)}.")
    if spec.unit not in ("", "length"):
        sentences.append(f"Unit: {spec.unit}.")
    if spec.default_text:
        sentences.append(f"Default: {spec.default_text}.")
    return _wrap_comment(" ".join(sentences))


def _wrap_comment(text: str) -> list[str]:
    return textwrap.wrap(text, LINE_WIDTH, initial_indent="## ", subsequent_indent="## ")
