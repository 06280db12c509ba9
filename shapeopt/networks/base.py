"""The base class of all autoencoders, built-in or custom."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from shapeopt.arrays import FloatArray, UInt8Array
from shapeopt.geometry.contour import trace_field
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.shape import Shape
from shapeopt.networks.features.pixels import build_pixel_record
from shapeopt.networks.rrae import RRAE, Trial

type Batch = tuple[Tensor, ...]
"""The input x, then the conditioning and the targets. Axis 0 of each tensor is the image."""

type RecordBuilder = Callable[[UInt8Array, int], NDArray[Any]]
"""Converts a (size, size) image and its label to a flat array of fixed length and type."""


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The optimiser and schedule with which an autoencoder is trained.

    Attributes:
        optimiser: Adam, or SOAP for small networks that must fit precisely.
        learning_rate: The peak learning rate.
        weight_decay: Adam's L2 penalty.
        anneal_learning_rate: Whether the rate falls linearly to zero over the budget.
        batch_size: Images per step on a CPU.
        gpu_batch_size: Images per step on a GPU.
        warmup_fraction: The fraction of the budget during which `is_warmup` is true.
        max_warmup_steps: The step at which the warm-up ends at the latest.
        loss_weighted_sampling: Whether images are drawn in proportion to their last loss.
        shard_batches: Whether CPU threads may each process a part of the batch. The network
            must then draw no random numbers from torch, and keep no batch statistics.
        bfloat16_devices: The device types on which bfloat16 is faster than float32.
        use_cuda_graph: Whether every step launches the same kernels, so that CUDA can replay it.
    """

    optimiser: Literal["adam", "soap"] = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    anneal_learning_rate: bool = False
    batch_size: int = 64
    gpu_batch_size: int = 64
    warmup_fraction: float = 0.0
    max_warmup_steps: float = math.inf
    loss_weighted_sampling: bool = False
    shard_batches: bool = False
    bfloat16_devices: tuple[str, ...] = ()
    use_cuda_graph: bool = False


class Autoencoder(nn.Module, ABC):
    """A network together with its input features, its loss and its training settings.

    A subclass implements `forward` and `decode`. By default it reads and writes (n, 1, size, size)
    images from 0 to 1, under a mean squared error. For another representation, it also overrides
    `prepare_record`, `build_batch`, `compute_losses` and `render_image`.

    Args:
        T: The number of trials.
        latent: The length of the code z.
        size: The side of the images, in pixels.

    Attributes:
        training_config: The optimiser and the schedule.
        prepare_record: Converts an image and its label to a record. Each record is computed
            once, possibly in another process, and cached.
        option_names: The fields of `ModelConfig` that the constructor takes as keywords. Each is
            also an attribute of the instance.
        stored_prefixes: The prefix in a model file of each attribute's tensors. An attribute
            that is not listed is stored under its own name.
        default_trial_count: T, where the user specifies none.
        needs_labels: Whether it needs each image's label, also to decode. The constructor then
            takes `class_count`.
        encodes_segments: Whether records and outputs are line segments.
        symmetry_orders: The orders of rotational symmetry that its shapes can have; empty if
            unconstrained. With more than one, the last number of the code is the order.
        is_warmup: Set by the trainer during the warm-up, in which a cheaper loss may be used.
    """

    training_config = TrainingConfig(anneal_learning_rate=True)
    prepare_record: RecordBuilder = staticmethod(build_pixel_record)
    option_names: ClassVar[tuple[str, ...]] = ()
    stored_prefixes: ClassVar[Mapping[str, str]] = {}
    default_trial_count: ClassVar[int] = 3
    needs_labels: ClassVar[bool] = False
    encodes_segments: ClassVar[bool] = False
    symmetry_orders: tuple[int, ...] = ()
    is_warmup = False

    def __init__(self, T: int, latent: int, size: int) -> None:
        super().__init__()
        self.T, self.latent, self.size = T, latent, size

    @abstractmethod
    def forward(self, stack: Tensor, *conditioning: Tensor) -> Trial:
        """Run one trial, and return `(output, z, ...)`.

        Args:
            stack: The batch's first tensor, followed along axis 1 by T - 1 residuals.
            conditioning: The batch's other tensors.
        """

    @abstractmethod
    def decode(self, z: Tensor) -> Tensor:
        """Return the outputs for (n, latent) codes."""

    def build_batch(self, records: Tensor, rng: np.random.Generator | None = None) -> Batch:
        """Convert (n, length) records to inputs. `rng` is passed only in training."""
        return (records[:, :-1].reshape(-1, 1, self.size, self.size) / 255,)

    def calibrate_statistics(self, records: Tensor) -> None:
        """Set any normalisation from a (n, length) sample of the training records."""

    def run_trials(self, batch: Batch) -> list[Trial]:
        """Return the trials for a batch, by the paper's residual recursion."""
        return list(RRAE(self, self.T).iterate_trials(*batch))

    def compute_losses(self, trial: Trial, batch: Batch) -> Tensor:
        """Return the (n,) losses of a trial, one per image."""
        return (trial[0] - batch[0]).flatten(1).square().mean(1)

    def compute_objective(self, losses: Tensor, trials: Sequence[Trial], batch: Batch) -> Tensor:
        """Return the scalar that training minimises, from the (n,) losses of the last trial."""
        return losses.mean()

    def compute_descriptors(self, z: Tensor) -> Tensor:
        """Return a feature row per code, such that similar shapes have similar rows."""
        return z

    def render_image(self, output: Tensor) -> FloatArray:
        """Return one output as a (size, size) image from 0 (empty) to 1 (solid)."""
        return output.reshape(self.size, self.size).clamp(0, 1).cpu().numpy()

    def build_shape(self, output: Tensor, frame: Frame) -> Shape:
        """Return one output as geometry, in the coordinates and units of `frame`."""
        return trace_field(self.render_image(output), frame, 0.5)
