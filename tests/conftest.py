import json
import signal
from dataclasses import dataclass

import pytest
from hypothesis import settings

from shapeopt.cli.main import run_command

# A shell's background job ignores Ctrl-C, and the programs that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Property tests draw the same examples in every run, and are not timed.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def is_input_error(self, *words):
        """True if the exit status is 2 and the error message contains all of `words`."""
        last_line = self.err.strip().splitlines()[-1]
        is_input_error = self.status == 2 and last_line.startswith("Error: ")
        return is_input_error and all(word in last_line for word in words)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run `shapeopt ...` in this process, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def invoke_command(*arguments):
        status = run_command([str(argument) for argument in arguments])
        return CommandResult(status, *capsys.readouterr())

    return invoke_command
