"""The training loop, for any `Autoencoder`."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shapeopt.arrays import IntArray
from shapeopt.errors import RunError
from shapeopt.networks.base import Batch
from shapeopt.networks.model import Model, limit_to_one_thread
from shapeopt.networks.serialization import Arrays
from shapeopt.networks.training.cuda_graph import CudaGraphStep
from shapeopt.networks.training.feature_cache import FeatureCache
from shapeopt.networks.training.soap import Soap

RAMP_STEP_COUNT = 50  # Steps over which an annealed learning rate rises from zero.
VALIDATION_COUNT = 40
CALIBRATION_IMAGE_COUNT = 512
MIN_BATCH_SIZE, MIN_BATCHES_PER_EPOCH = 8, 8
THREAD_COUNT = 2  # More threads would mostly wait for the interpreter lock.
CPU_INFERENCE_BATCH_SIZE, GPU_INFERENCE_BATCH_SIZE = 8, 64
SAMPLING_UPDATE_INTERVAL = 50  # Steps between updates of the loss-weighted sampling.
PARAMETER_OVERHEAD = 4000  # The fixed cost of updating a tensor, in elements.

type MapFunction = Callable[..., Iterator[Any]]


@dataclass(frozen=True)
class Budget:
    """The length of a training, which ends at whichever limit is reached first."""

    minutes: float | None = None
    epochs: int | None = None


class CurvePoint(NamedTuple):
    """The losses at one validation."""

    step: int
    seconds: float
    training_loss: float
    validation_loss: float


@dataclass(kw_only=True)
class TrainingLog:
    """How far a training has come.

    Attributes:
        step: The number of optimiser steps.
        seconds: The training time, over all invocations.
        curve: The losses at each validation.
        comparable_start: The index in `curve` from which validation losses are comparable.
            A network may use another loss during its warm-up.
    """

    step: int = 0
    seconds: float = 0.0
    curve: list[CurvePoint] = field(default_factory=list)
    comparable_start: int = 0


class Trainer:
    """Trains a model. Each step's random numbers depend only on the seed and the step number.

    Args:
        model: The model, on its device.
        training_records: (n, length) records to learn from.
        validation_records: Records that select the weights to keep.
        budget: The length of the training.
        seed: The seed of the batches.
        batch_size: Images per step; None for the network's default.
    """

    def __init__(
        self,
        *,
        model: Model,
        training_records: FeatureCache | Tensor,
        validation_records: FeatureCache | Tensor,
        budget: Budget,
        seed: int,
        batch_size: int | None = None,
    ) -> None:
        self.model, self.log = model, TrainingLog()
        self._config = config = model.network.training_config
        self._training_records, self._validation_records = training_records, validation_records
        self._budget, self._seed = budget, seed
        self.image_count = count = len(training_records)
        device = model.device.type
        default_size = config.batch_size if device == "cpu" else config.gpu_batch_size
        max_size = max(MIN_BATCH_SIZE, count // MIN_BATCHES_PER_EPOCH)
        self.batch_size = batch_size or min(default_size, max_size)
        self._steps_per_epoch = math.ceil(count / self.batch_size)
        self._use_bfloat16 = device in config.bfloat16_devices and has_bfloat16(device)
        self._is_threaded = config.shard_batches and device == "cpu"
        self._shard_count = min(THREAD_COUNT, torch.get_num_threads()) if self._is_threaded else 1
        model.network.calibrate_statistics(
            training_records[np.arange(min(count, CALIBRATION_IMAGE_COUNT))]
        )
        self._graph_step: CudaGraphStep | None = None
        if config.use_cuda_graph and device == "cuda":
            self._graph_step = CudaGraphStep(
                lambda records: self._run_optimiser_step(model.network.build_batch(records), map)
            )
        self._parameters = [p for p in model.network.parameters() if p.requires_grad]
        groups = _partition_parameters(self._parameters, THREAD_COUNT)
        self._optimisers = [self._build_optimiser(group) for group in groups]
        self._best_weights: Arrays = {}
        self._sample_weights = torch.ones(count, device=model.device)
        # The cumulative sample weights, or without loss weighting this epoch's permutation.
        self._sampling_table = np.arange(1.0, count + 1)
        self._mean_loss = torch.zeros((), device=model.device)

    @property
    def epochs(self) -> float:
        """The number of passes over the training records so far."""
        return self.log.step / self._steps_per_epoch

    @property
    def spent_fraction(self) -> float:
        """The fraction of the budget that is spent."""
        minutes, epochs = self._budget.minutes or math.inf, self._budget.epochs or math.inf
        return max(self.log.seconds / 60 / minutes, self.epochs / epochs)

    def run_training(self, after_step: Callable[[], None]) -> None:
        """Spend the budget, and leave the network with the weights that validated best.

        Raises:
            RunError: If the loss is not finite.
        """
        network, start = self.model.network, time.monotonic() - self.log.seconds
        with self._start_threads() as map_function:
            while (previous_fraction := self.spent_fraction) < 1:
                network.is_warmup = (
                    self.log.step < self._config.max_warmup_steps
                    and previous_fraction < self._config.warmup_fraction
                )
                self._run_step(map_function)
                self.log.step += 1
                self.log.seconds = time.monotonic() - start
                validation_index = int(min(self.spent_fraction, 1) * VALIDATION_COUNT)
                if validation_index > int(previous_fraction * VALIDATION_COUNT):
                    self._validate_weights()
                after_step()
        network.is_warmup = False
        self.model.set_weights(self._best_weights)
        network.eval()

    def get_state(self) -> Arrays:
        """Return the arrays that, with `log`, let `restore_state` continue bit for bit."""
        tensors = {"sample_weights": self._sample_weights, "mean_loss": self._mean_loss}
        for number, optimiser in enumerate(self._optimisers):
            for index, entries in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": t for name, t in entries.items()}
        return {
            "sampling_table": self._sampling_table,
            **{name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()},
            **{f"current/{name}": array for name, array in self.model.get_weights().items()},
            **{f"best/{name}": array for name, array in self._best_weights.items()},
        }

    def restore_state(self, state: Arrays, log: TrainingLog) -> None:
        """Continue from the result of `get_state` and the log of that moment."""

        def select_arrays(prefix: str) -> Arrays:
            return {k.removeprefix(prefix): a for k, a in state.items() if k.startswith(prefix)}

        self.log, self._best_weights = log, select_arrays("best/")
        self.model.set_weights(select_arrays("current/"))
        self._sampling_table = state["sampling_table"]
        self._sample_weights.copy_(torch.tensor(state["sample_weights"]))
        self._mean_loss.copy_(torch.tensor(state["mean_loss"]))
        for number, optimiser in enumerate(self._optimisers):
            saved = optimiser.state_dict()
            for index in saved["param_groups"][0]["params"]:
                entries = select_arrays(f"{number}/{index}/")
                saved["state"][index] = {name: torch.tensor(a) for name, a in entries.items()}
            optimiser.load_state_dict(saved)

    def _build_optimiser(self, parameters: list[Tensor]) -> torch.optim.Optimizer:
        config = self._config
        if config.optimiser == "soap":
            return Soap(parameters, config.learning_rate)
        return torch.optim.Adam(
            parameters,
            config.learning_rate,
            weight_decay=config.weight_decay,
            fused=True,
            capturable=self._graph_step is not None,
        )

    @contextmanager
    def _start_threads(self) -> Iterator[MapFunction]:
        """Yield a `map`. Small operations gain little from inner threads, but much side by side."""
        if not self._is_threaded:
            yield map
            return
        # Activations far below zero give subnormal numbers, which some processors are slow at.
        flush = partial(torch.set_flush_denormal, True)
        with (
            limit_to_one_thread(),
            ThreadPoolExecutor(self._shard_count, initializer=flush) as pool,
        ):
            yield pool.map

    def _run_step(self, map_function: MapFunction) -> None:
        network, rng = self.model.network, np.random.default_rng([self._seed, self.log.step])
        if not self._config.shard_batches:  # Threads would draw torch's numbers in any order.
            torch.manual_seed(int(rng.integers(2**62)))
        if not network.training:
            network.train()
        rows = self._sample_rows(rng)
        records = self._training_records[rows]
        if self._graph_step:
            losses = self._graph_step(records)
        else:
            losses = self._run_optimiser_step(network.build_batch(records, rng), map_function)
        self._mean_loss.lerp_(losses.mean(), max(0.02, 1 / (self.log.step + 1)))
        if self._config.loss_weighted_sampling:
            indices = torch.from_numpy(rows).to(losses.device, non_blocking=True)
            self._sample_weights.scatter_reduce_(
                0, indices, losses / self._mean_loss, "amax", include_self=False
            )

    def _run_optimiser_step(self, batch: Batch, map_function: MapFunction) -> Tensor:
        """Update the weights once, and return each image's loss."""
        shards = zip(*(tensor.tensor_split(self._shard_count) for tensor in batch), strict=True)
        shard_losses, gradients = zip(*map_function(self._compute_gradients, shards), strict=True)
        for parameter, (first, *others) in zip(
            self._parameters, zip(*gradients, strict=True), strict=True
        ):
            parameter.grad = sum(others, first)
        rate = self._config.learning_rate
        if self._config.anneal_learning_rate:
            rate *= min((self.log.step + 1) / RAMP_STEP_COUNT, 1) * (1 - self.spent_fraction)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
        list(map_function(lambda optimiser: optimiser.step(), self._optimisers))
        return torch.cat(shard_losses)

    def _sample_rows(self, rng: np.random.Generator) -> IntArray:
        if self._config.loss_weighted_sampling:
            if self.log.step % SAMPLING_UPDATE_INTERVAL == 0:
                weights = self._sample_weights.nan_to_num(1.0).clamp(0.2, 10).cpu().numpy()
                self._sampling_table = np.cumsum(weights, dtype=float)
            draws = rng.random(self.batch_size) * self._sampling_table[-1]
            return np.asarray(np.searchsorted(self._sampling_table, draws))
        epoch, batch_index = divmod(self.log.step, self._steps_per_epoch)
        if batch_index == 0:
            epoch_rng = np.random.default_rng([self._seed, epoch, 1])
            self._sampling_table = epoch_rng.permutation(len(self._training_records)).astype(float)
        positions = batch_index * self.batch_size + np.arange(self.batch_size)
        return self._sampling_table.take(positions, mode="wrap").astype(int)

    def _compute_gradients(self, batch: Batch) -> tuple[Tensor, Sequence[Tensor]]:
        network = self.model.network
        device = self.model.device.type if self._use_bfloat16 else "cpu"
        with torch.autocast(device, torch.bfloat16, enabled=self._use_bfloat16):
            trials = network.run_trials(batch)
        losses = network.compute_losses(trials[-1], batch)
        objective = network.compute_objective(losses, trials, batch) / self._shard_count
        gradients = torch.autograd.grad(objective, self._parameters, materialize_grads=True)
        return losses.detach(), gradients

    @torch.no_grad()
    def _validate_weights(self) -> None:
        network, log = self.model.network.eval(), self.log
        losses = [
            network.compute_losses(network.run_trials(batch)[-1], batch)
            for batch in iterate_batches(self.model, self._validation_records)
        ]
        loss = float(torch.cat(losses).mean())
        if not math.isfinite(loss + float(self._mean_loss)):
            raise RunError(f"the training diverged by step {log.step:,}: try another `seed`")
        if all(loss < point.validation_loss for point in log.curve[log.comparable_start :]):
            self._best_weights = self.model.get_weights()
        log.curve.append(CurvePoint(log.step, round(log.seconds, 1), float(self._mean_loss), loss))
        if network.is_warmup:
            log.comparable_start = len(log.curve)


def iterate_batches(
    model: Model, records: FeatureCache | Tensor, count: int | None = None
) -> Iterator[Batch]:
    """Yield the first `count` of `records`, or all, as small batches for inference."""
    is_cpu, rows = model.device.type == "cpu", np.arange(len(records))[:count]
    batch_size = CPU_INFERENCE_BATCH_SIZE if is_cpu else GPU_INFERENCE_BATCH_SIZE
    for start in range(0, len(rows), batch_size):
        yield model.network.build_batch(records[rows[start : start + batch_size]])


def has_bfloat16(device: str) -> bool:
    """Return whether a device type has bfloat16 instructions; emulation is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _partition_parameters(parameters: Sequence[Tensor], group_count: int) -> list[list[Tensor]]:
    """Return `parameters` in up to `group_count` groups that take about equal time to update."""
    groups: list[list[Tensor]] = [[] for _ in range(group_count)]
    for parameter in sorted(parameters, key=lambda p: -p.numel()):
        smallest = min(groups, key=lambda g: sum(p.numel() + PARAMETER_OVERHEAD for p in g))
        smallest.append(parameter)
    return [group for group in groups if group]
