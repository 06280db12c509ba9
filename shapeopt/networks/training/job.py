"""From a dataset to a model file."""

import hashlib
import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from shapeopt.arrays import FloatArray, IntArray
from shapeopt.dataset.format import Dataset
from shapeopt.errors import InputError, RunError
from shapeopt.networks.config import AUTO, DEFAULT_EPOCHS, DEFAULT_MINUTES, TrainingOptions
from shapeopt.networks.model import Model
from shapeopt.networks.plots.training import write_training_picture
from shapeopt.networks.registry import NetworkFactory
from shapeopt.networks.scoring import ReconstructionMetrics, score_model, select_test_indices
from shapeopt.networks.serialization import Header
from shapeopt.networks.training.checkpoint import (
    JobSettings,
    get_checkpoint_path,
    lock_output,
    read_checkpoint,
    write_checkpoint,
)
from shapeopt.networks.training.feature_cache import FeatureCache
from shapeopt.networks.training.selection import select_architecture
from shapeopt.networks.training.trainer import Budget, Trainer, iterate_batches
from shapeopt.options import validate_keywords
from shapeopt.outputs import check_output_file
from shapeopt.protocols import ProgressCallback, ResultWarning

VALIDATION_FRACTION, MAX_VALIDATION_COUNT = 0.1, 256
MAX_EXAMPLE_COUNT = 4096
CHECKPOINT_INTERVAL_SECONDS = 30.0
MAX_BLANK_FRACTION = 0.5

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, repr=False)
class TrainingResult:
    """What `train_encoder` made. It can be passed wherever a model's path is expected.

    Attributes:
        path: The model file.
        picture: The picture of the reconstructions and the loss curve.
        device: The type of the torch device that trained.
        epochs: The number of passes over the training images.
        seconds: The training time over all invocations, without preparing and scoring.
        resumed: Whether the training continued from a checkpoint.
        test: The errors on the test images.
        warnings: Advice on the options, such as `latent_too_small`.
    """

    path: Path
    picture: Path
    device: str
    epochs: float
    seconds: float
    resumed: bool
    test: ReconstructionMetrics
    warnings: tuple[ResultWarning, ...] = ()

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<TrainingResult {self.path}, {self.epochs:.1f} epochs, test L1 {self.test.l1:.3g}>"


def train_encoder(
    data: Dataset | os.PathLike[str] | str = "dataset.h5",
    output: os.PathLike[str] | str = "encoder.safetensors",
    *,
    model: str | NetworkFactory | None = None,
    force: bool = False,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> TrainingResult:
    """Train an encoder, or resume an interrupted training, and score it on test images.

    Beside `output` go `<stem>-training.png` and, until the training ends, a checkpoint. An
    existing model is replaced only once the new one is complete.

    Args:
        data: The dataset, or its file.
        output: The model file, ending in `.safetensors`.
        model: A network's name, a `file.py:name`, an `Autoencoder` subclass, or a function that
            builds a network. The default is "field".
        force: Whether to replace an existing model, and the checkpoint of a different training.
        progress: Called with the fraction of the training that is done, and a line of detail.
        **options: The other options of `shapeopt train-encoder`, such as `T`, `latent`,
            `minutes` and `epochs`. `test_images=None` scores all test images.

    Returns:
        The paths of the outputs, and the test errors.

    Raises:
        InputError: If an option or the dataset is unusable, or an output exists or is in use.
        RunError: If the training diverges, or ends with blank reconstructions.
    """
    if options.get("test_images", 0) is None:
        options["test_images"] = 0
    options = {name: value for name, value in options.items() if value is not None}
    factory = None if isinstance(model, str) else model
    config = validate_keywords(
        TrainingOptions, options | {"model": model} if isinstance(model, str) else options
    )
    dataset = data if isinstance(data, Dataset) else Dataset(Path(data))
    if len(dataset.train) < 2 or not len(dataset.test):
        raise InputError(f"{dataset.path} needs at least two training images and one test image")
    output = Path(output)
    if output.suffix.lower() != ".safetensors":
        raise InputError(f"`output` must end in .safetensors, not {output.name!r}")
    picture = output.with_name(f"{output.stem}-training.png")

    def check_outputs() -> None:
        for path in (output, picture):
            check_output_file(path, force=force, inputs=[dataset.path])

    check_outputs()
    trainee, warnings = _build_model(dataset, config, factory)
    report = progress or (lambda fraction, detail: None)
    with lock_output(output):
        check_outputs()  # Another training may have finished meanwhile.
        trainer, is_resumed = _fit_model(trainee, dataset, config, output, force, report, warnings)
        indices = select_test_indices(dataset, config.test_images or None)
        test = score_model(trainee, dataset, indices, lambda _, detail: report(1.0, detail))
        if test.blank > MAX_BLANK_FRACTION:
            get_checkpoint_path(output).unlink()
            raise RunError(
                f"the training failed: {test.blank:.0%} of the test images come back blank after "
                f"{trainer.log.step:,} steps, so no model was written. Raise `minutes` or "
                "`epochs`, or choose another `model`"
            )
        trainee.header.training = _serialise_training(trainer, config.seed, test)
        check_outputs()
        trainee.save(output)
        get_checkpoint_path(output).unlink()
        write_training_picture(trainee, dataset, picture)
    return TrainingResult(
        path=output,
        picture=picture,
        device=trainee.device.type,
        epochs=trainer.epochs,
        seconds=trainer.log.seconds,
        resumed=is_resumed,
        test=test,
        warnings=warnings,
    )


def split_training_indices(dataset: Dataset, seed: int) -> tuple[IntArray, IntArray]:
    """Return the shuffled training split as the indices to learn from and those to validate on."""
    shuffled = np.random.default_rng(seed).permutation(dataset.train)
    count = min(math.ceil(VALIDATION_FRACTION * len(shuffled)), MAX_VALIDATION_COUNT)
    return shuffled[count:], shuffled[:count]


def _build_model(
    dataset: Dataset, options: TrainingOptions, factory: NetworkFactory | None
) -> tuple[Model, tuple[ResultWarning, ...]]:
    """Return the untrained model on its device, and any advice on the options."""
    device, labels = _select_device(options.device), dataset.labels
    architecture = select_architecture(dataset, options, factory)
    header = Header(
        config=architecture.config,
        frame=dataset.frame,
        class_count=0 if labels is None or labels.min() < 0 else int(labels.max()) + 1,
        attributes=dataset.attributes,
    )
    torch.manual_seed(options.seed)
    model = Model(header, architecture.factory)
    model.network.to(device)
    return model, architecture.warnings


def _select_device(name: str) -> str:
    is_available = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    devices = [device for device, available in is_available.items() if available]
    if name != AUTO and name not in devices:
        raise InputError(f"`device={name!r}` is not available; torch finds {' and '.join(devices)}")
    return devices[0] if name == AUTO else name


def _fit_model(
    model: Model,
    dataset: Dataset,
    options: TrainingOptions,
    output: Path,
    force: bool,
    progress: ProgressCallback,
    warnings: tuple[ResultWarning, ...],
) -> tuple[Trainer, bool]:
    """Train `model` and set its examples. Return the trainer, and whether it resumed."""
    budget = Budget(options.minutes, options.epochs)
    if budget == Budget():
        budget = Budget(DEFAULT_MINUTES, DEFAULT_EPOCHS)
    settings: JobSettings = {
        "minutes": budget.minutes,
        "epochs": budget.epochs,
        "seed": options.seed,
        "batch": options.batch,
        "dataset": _hash_dataset(dataset),
        "device": model.device.type,
    }
    checkpoint_path = get_checkpoint_path(output)
    checkpoint = read_checkpoint(checkpoint_path, model.header, settings, force)
    training_records, validation_records = (
        FeatureCache(model.network.prepare_record, dataset, indices, model.device)
        for indices in split_training_indices(dataset, options.seed)
    )
    with ExitStack() as stack:
        for records in (validation_records, training_records):
            stack.enter_context(records.fill_cache(lambda _, detail: progress(0.0, detail)))
        trainer = Trainer(
            model=model,
            training_records=training_records,
            validation_records=validation_records,
            budget=budget,
            seed=options.seed,
            batch_size=options.batch,
        )
        if checkpoint:
            trainer.restore_state(*checkpoint)
        for warning in warnings:
            logger.warning("%s", warning.message)
        _run_trainer(
            trainer, partial(write_checkpoint, checkpoint_path, trainer, settings), progress
        )
        model.examples = _encode_examples(model, training_records)
    return trainer, checkpoint is not None


def _hash_dataset(dataset: Dataset) -> str:
    sample = dataset.read_images(np.linspace(0, len(dataset) - 1, 16).astype(int))
    return hashlib.sha256(dataset.split.tobytes() + sample.tobytes()).hexdigest()[:16]


def _run_trainer(
    trainer: Trainer, save_checkpoint: Callable[[], None], progress: ProgressCallback
) -> None:
    saved_at = time.monotonic()

    def report_step() -> None:
        nonlocal saved_at
        fraction, curve = trainer.spent_fraction, trainer.log.curve
        if time.monotonic() - saved_at > CHECKPOINT_INTERVAL_SECONDS or fraction >= 1:
            save_checkpoint()
            saved_at = time.monotonic()
        loss = f", validation loss {curve[-1].validation_loss:.3g}" if curve else ""
        progress(min(fraction, 1.0), f"epoch {trainer.epochs:.1f}{loss}")

    trainer.run_training(report_step)


@torch.no_grad()
def _encode_examples(model: Model, records: FeatureCache) -> FloatArray:
    batches = iterate_batches(model, records, MAX_EXAMPLE_COUNT)
    return torch.cat([model.network.run_trials(batch)[-1][1] for batch in batches]).cpu().numpy()


def _serialise_training(trainer: Trainer, seed: int, test: ReconstructionMetrics) -> dict[str, Any]:
    """Return the `training` record of a model file."""
    return {
        "seed": seed,
        "device": trainer.model.device.type,
        "images": trainer.image_count,
        "batch": trainer.batch_size,
        "epochs": trainer.epochs,
        "seconds": trainer.log.seconds,
        "steps": trainer.log.step,
        "test": {
            "images": test.images,
            "nms": test.nms,
            "l1": test.l1,
            "mse": test.mse,
            "same_topology": test.same_topology,
            "outline_mean": test.outline_mean,
            "outline_p95": test.outline_p95,
            "blank": test.blank,
        },
        "curve": trainer.log.curve,
    }
