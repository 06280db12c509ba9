"""The `shapeopt` entry point: loads commands and converts exceptions to exit statuses."""

import logging
import re
import signal
import sys
from importlib import import_module
from types import FrameType

import click
from click.shell_completion import CompletionItem

from shapeopt.cli.output import print_message
from shapeopt.errors import InputError, RunError

COMMAND_SUMMARIES = {
    "generate-dataset": "Rasterise a family of shapes, or your drawings, into an HDF5 file.",
    "train-encoder": "Train an autoencoder on a dataset.",
    "evolve": "Search for the best shape; resume or extend a run.",
    "evaluate": "Score drawings with a solver.",
    "reconstruct": "Encode and decode drawings, and measure the error.",
    "compare": "Benchmark encodings and search strategies.",
    "inspect": "Describe a drawing, dataset, model or run.",
    "convert": "Convert a drawing to another CAD format.",
    "report": "Write the HTML report of a run.",
    "init": "Write a study file that lists every key.",
}
KEYWORD_PATTERN = re.compile(r"`(\w+)(?:=([^`]+))?`")
INVALID_PATH_ERRORS = (
    FileNotFoundError | FileExistsError | IsADirectoryError | NotADirectoryError | PermissionError
)


class LazyGroup(click.Group):
    """Imports a command's module only when that command runs, which keeps `--help` fast."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMAND_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMAND_SUMMARIES:
            return None
        command: click.Command = import_module(f"shapeopt.cli.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMAND_SUMMARIES.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        return [
            CompletionItem(name, help=summary)
            for name, summary in sorted(COMMAND_SUMMARIES.items())
            if name.startswith(incomplete)
        ] + click.Command.shell_complete(self, ctx, incomplete)


@click.group(
    cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="shapeopt")
def program() -> None:
    """Optimise a CAD cross-section in a learned latent space."""


def replace_keywords(message: str, command: click.Command) -> str:
    """Replace each Python keyword in backticks with the corresponding option of `command`."""
    options = {
        name: option
        for option in command.params
        if isinstance(option, click.Option)
        for name in (option.name, max(option.opts, key=len).lstrip("-").replace("-", "_"))
    }

    def format_option(match: re.Match[str]) -> str:
        option, value = options.get(match[1]), match[2]
        if option is None:
            return match[0]
        flag = max(option.opts, key=len)
        if option.is_flag:
            return option.secondary_opts[0] if value == "False" and option.secondary_opts else flag
        return flag if value is None else f"{flag} {value.strip('\'"')}"

    return KEYWORD_PATTERN.sub(format_option, message)


class _StderrHandler(logging.Handler):
    """Writes log records to the current `sys.stderr`, which a live progress bar replaces."""

    def emit(self, record: logging.LogRecord) -> None:
        context = click.get_current_context(silent=True)
        message = record.getMessage()
        print(replace_keywords(message, context.command) if context else message, file=sys.stderr)


logging.getLogger("shapeopt").addHandler(_StderrHandler())
logging.getLogger("shapeopt").setLevel(logging.INFO)


def _find_command(arguments: list[str]) -> click.Command:
    command: click.Command = program
    for argument in arguments:
        if isinstance(command, click.Group):
            command = command.get_command(click.Context(command), argument) or command
    return command


def run_command(arguments: list[str]) -> int:
    """Run one command in this process.

    Args:
        arguments: The command line without the program name.

    Returns:
        The exit status: 0 for success, 1 for a failed run, 2 for invalid usage or input.
    """
    try:
        return int(program.main(arguments, "shapeopt", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        message, status = error.format_message(), error.exit_code
    except InputError as error:
        message, status = str(error), 2
    except RunError as error:
        message, status = str(error), 1
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        status = 2 if isinstance(error, INVALID_PATH_ERRORS) else 1
    except click.Abort:
        message, status = "interrupted", 1
    print_message(f"Error: {replace_keywords(message, _find_command(arguments))}")
    return status


def _raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt


def main() -> None:
    """Run the command in `sys.argv` and exit. SIGTERM unwinds and cleans up as Ctrl-C does."""
    signal.signal(signal.SIGTERM, _raise_interrupt)
    sys.exit(run_command(sys.argv[1:]))
