"""The checkpoint of an unfinished training, and the lock that keeps a second one out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from shapeopt.errors import InputError
from shapeopt.networks.serialization import (
    Arrays,
    Header,
    read_model,
    serialise_config,
    write_model,
)
from shapeopt.networks.training.trainer import CurvePoint, Trainer, TrainingLog

type JobSettings = Mapping[str, int | float | str | None]
"""What must be equal, besides the architecture, for a training to resume."""


def get_checkpoint_path(output: Path) -> Path:
    """Return the path of the checkpoint that belongs to the model file `output`."""
    return output.with_name(f"{output.stem}.checkpoint.safetensors")


@contextmanager
def lock_output(output: Path) -> Iterator[None]:
    """Reserve `output` and its checkpoint. The system releases the lock if the process dies.

    Raises:
        InputError: If another training holds the lock.
    """
    lock = FileLock(output.with_name(f".{output.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"another training is writing {output}: wait for it, or choose another `output`"
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file; filelock does so there.
            Path(lock.lock_file).unlink()
        lock.release()


def write_checkpoint(path: Path, trainer: Trainer, settings: JobSettings) -> None:
    """Write everything that `trainer` needs to continue."""
    log = trainer.log
    stored_log = {
        "step": log.step,
        "seconds": log.seconds,
        "curve": log.curve,
        "comparable_start": log.comparable_start,
    }
    header = replace(trainer.model.header, training={"job": dict(settings), "log": stored_log})
    write_model(path, header, trainer.get_state())


def read_checkpoint(
    path: Path, header: Header, settings: JobSettings, force: bool
) -> tuple[Arrays, TrainingLog] | None:
    """Return the state and the log of this very training, or None if it starts afresh.

    Args:
        path: The checkpoint, which need not exist.
        header: The header of the model to train.
        settings: The other settings of the training.
        force: Whether the checkpoint of a different training may be discarded.

    Raises:
        InputError: If the file is no checkpoint, or is that of a different training and `force`
            is false.
    """
    if not path.exists():
        return None
    stored_header, state = read_model(path)
    if "job" not in stored_header.training:
        raise InputError(f"{path} is a finished model, not a checkpoint: choose another `output`")
    stored = _list_settings(stored_header, stored_header.training["job"])
    requested = _list_settings(header, settings)
    changed_names = [name for name in requested | stored if stored.get(name) != requested.get(name)]
    if changed_names and force:
        return None
    if changed_names:
        raise InputError(
            f"{path} is an unfinished training with {changed_names[0]} = "
            f"{stored.get(changed_names[0])}: repeat its command to finish it, or start afresh "
            "with `force=True`"
        )
    log = stored_header.training["log"]
    return state, TrainingLog(
        step=log["step"],
        seconds=log["seconds"],
        curve=[CurvePoint(*point) for point in log["curve"]],
        comparable_start=log["comparable_start"],
    )


def _list_settings(header: Header, settings: JobSettings) -> dict[str, int | float | str | None]:
    return {"format version": header.format_version, **serialise_config(header.config), **settings}
