"""The main loop of a worker process: load the evaluators once, then serve one job at a time."""

import errno
import io
import os
import pickle
import sys
import time
import traceback
from dataclasses import replace
from pathlib import Path
from typing import IO

from shapeopt.errors import InputError, RunError
from shapeopt.protocols import Evaluator, Result
from shapeopt.workers.job import LOG_NAME, TRY_LATER_STATUS, Job, TryLater

# These error numbers indicate a fault of the machine, not of the design.
SYSTEM_ERROR_NUMBERS = {
    errno.EDQUOT,
    errno.EFBIG,
    errno.EIO,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOSPC,
    errno.EROFS,
    errno.ESTALE,
}

_user_environment: dict[str, str] = {}
_is_serving = False


def is_in_worker() -> bool:
    """Return whether this is a worker process, whose working directory is the attempt's."""
    return _is_serving


def get_user_environment() -> dict[str, str]:
    """Return the environment for external programs, without the worker's thread limits."""
    return dict(_user_environment if _is_serving else os.environ)


def send_message(pipe: IO[bytes], message: object) -> None:
    """Write one pickled message to `pipe`, and flush it."""
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def describe_exception(error: BaseException) -> str:
    """Return the exception's class name and message."""
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def prepare_evaluator(evaluator: Evaluator) -> None:
    """Call the evaluator's `prepare()` method, if it has one."""
    getattr(evaluator, "prepare", lambda: None)()


def _get_cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _redirect_output(path: Path | str) -> None:
    """Append standard output and error to `path`, including those of native code and children."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.close(descriptor)


def _call_evaluator(evaluator: Evaluator, job: Job) -> Result | Exception:
    """Return the Result, or the exception to raise in the parent, of a class that it can import."""
    try:
        result: object = evaluator.evaluate(job.shape, job.fidelity)
    except TryLater as error:
        return TryLater(str(error))
    except InputError as error:
        return InputError(str(error))
    except RunError as error:
        return RunError(str(error))
    except BaseException as error:
        if isinstance(error, SystemExit) and error.code == TRY_LATER_STATUS:
            return TryLater(f"exit status {TRY_LATER_STATUS}")
        if isinstance(error, OSError) and error.errno in SYSTEM_ERROR_NUMBERS:
            raise
        traceback.print_exc()
        return Result("crashed", message=describe_exception(error))
    if not isinstance(result, Result):
        return InputError(f"the evaluator returned a {type(result).__name__}, not a Result")
    return result


def _run_attempt(evaluator: Evaluator, job: Job, directory: Path) -> Result | Exception:
    start_seconds = _get_cpu_seconds()
    try:
        os.chdir(directory)
        _redirect_output(LOG_NAME)
        reply = _call_evaluator(evaluator, job)
    except OSError as error:
        return OSError(error.errno, error.strerror, str(directory))
    finally:
        # Windows cannot remove a directory that is in use.
        _redirect_output(os.devnull)
        os.chdir(directory.anchor)
    if isinstance(reply, Result) and not reply.cpu_seconds:
        return replace(reply, cpu_seconds=_get_cpu_seconds() - start_seconds)
    return reply


def serve_requests() -> None:
    """Answer each request on standard input with one reply on standard output."""
    global _is_serving
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A solver that prompts for input reads EOF.
    _redirect_output(os.devnull)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Logs are read as UTF-8, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    serialised_evaluators, environment = pickle.load(requests)
    _user_environment.update(environment)
    _is_serving = True
    try:
        evaluators = pickle.loads(serialised_evaluators)
        for evaluator in evaluators:
            prepare_evaluator(evaluator)
    except BaseException as error:
        cause = describe_exception(error)
        send_message(replies, RunError(f"a worker cannot load the evaluator: {cause}"))
        sys.exit(1)
    send_message(replies, None)
    while requests.peek(1):
        job, directory = pickle.load(requests)
        send_message(replies, _run_attempt(evaluators[job.evaluator_index], job, directory))
