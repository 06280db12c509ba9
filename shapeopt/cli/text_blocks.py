"""Renders the lines and tables that a problem definition returns."""

import textwrap
from collections.abc import Iterable

from shapeopt.cli.output import format_table
from shapeopt.problems.records import TextTable


def format_blocks(blocks: Iterable[str | TextTable], indent: int = 0) -> str:
    """Join lines and tables into plain text, with each line indented by `indent` spaces."""
    texts = (
        block if isinstance(block, str) else format_table(block.rows, block.columns, block.title)
        for block in blocks
    )
    lines = (line.rstrip() for text in texts for line in text.splitlines())
    return textwrap.indent("\n".join(lines), " " * indent)
