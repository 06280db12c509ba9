"""The base of `field` and `strokes`: autoencoders in which each trial corrects the last.

The first trial is a convolutional encoder on a grid of signed distances. Each later trial
projects the residual of the previous one on the decoder's Jacobian, and adds the damped
Gauss-Newton step to the code if that lowers the error.

Points are (right, down) from 0 to 1 across the image. Distances are negative in the material, in
1/512 of the image's width.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shapeopt.networks.base import Autoencoder, Batch, TrainingConfig
from shapeopt.networks.features.distances import (
    DISTANCE_RECORD_LENGTH,
    GRID_SIDE,
    QUANTISATION_STEPS,
    REFERENCE_SIZE,
    SAMPLE_COUNT,
    get_cell_centres,
)
from shapeopt.networks.models.layers import build_mlp
from shapeopt.networks.rrae import Trial

PATCH_SIDE = 4  # Grid cells.
WHITENING_WEIGHT = 0.01  # Of the penalty that keeps z at zero mean and unit covariance.
LOSS_OFFSET = 0.01

CPU_POINT_COUNT, GPU_POINT_COUNT = 128, 384  # Outline samples per image and training step.
SAMPLES_PER_GRID_POINT = 8
HALF_WEIGHT_DISTANCE = 2.0  # An error this far from the outline has half the weight.
LOSS_HUBER_WIDTH = 0.1  # Smaller errors are squared in the loss.
STEP_HUBER_WIDTH = 0.5  # The same for the reweighting of a Gauss-Newton step.

# Levenberg damping factors, relative to the mean diagonal of the normal matrix. A trial tries each.
DAMPINGS, TRAINING_DAMPINGS = (1e-1, 3e-3, 1e-4), (3e-3,)
MAX_TRAINING_TRIALS = 3
CODE_PENALTY = 0.02  # The relative error per unit mean square of z, when steps are compared.


class NormalEquations(NamedTuple):
    """A linearised least-squares problem in z: the (n, k, k) matrix and the (n, k, 1) vector."""

    matrix: Tensor
    vector: Tensor


def build_normal_equations(jacobian: Tensor, residuals: Tensor, weights: Tensor) -> NormalEquations:
    """Return the normal equations for (n, k, m) derivatives and (n, m) residuals and weights."""
    weighted = jacobian * weights[:, None]
    return NormalEquations(weighted @ jacobian.mT, weighted @ residuals[..., None])


def build_distance_equations(
    jacobian: Tensor, predicted: Tensor, target: Tensor
) -> NormalEquations:
    """Return the iteratively reweighted normal equations of `compute_distance_losses`."""
    weights, residuals = _compute_point_weights(predicted, target), target - predicted
    robust_weights = (
        weights.square() * ((weights * residuals).square() + STEP_HUBER_WIDTH**2).rsqrt()
    )
    return build_normal_equations(jacobian, residuals, robust_weights)


def compute_distance_losses(predicted: Tensor, target: Tensor) -> Tensor:
    """Return the (n, m) pseudo-Huber errors of distances, weighted towards both outlines."""
    errors = (predicted - target) * _compute_point_weights(predicted.detach(), target)
    return (errors.square() + LOSS_HUBER_WIDTH**2).sqrt() - LOSS_HUBER_WIDTH


def _compute_point_weights(predicted: Tensor, target: Tensor) -> Tensor:
    """Return weights that fall with the distance from the nearer outline, true or predicted."""
    distances = torch.minimum(target.abs(), (predicted * target.sign()).relu())
    return 1 / (1 + distances / HALF_WEIGHT_DISTANCE)


class CorrectiveAutoencoder(Autoencoder):
    """An autoencoder whose trials after the first are Gauss-Newton steps on the code.

    A record starts with a distance record. A batch starts with the encoder's input, the noise on
    z, (n, m, 2) points and their (n, m) distances. During the warm-up only the first trial runs.
    After it, the decoder also learns from the corrected codes.

    Args:
        T: The number of trials.
        latent: The length of the code z.
        size: The side of the images, in pixels.
        width: The network's width; hidden layers have four times as many units.
        noise: The standard deviation added to z in training, where z has unit variance.
        discrete_count: How many of the code's last numbers are not learned.
    """

    stored_prefixes: ClassVar = {
        "input_mean": "mean",
        "input_deviation": "spread",
        "patch_encoder": "encoder",
        "decoder_body": "trunk.0",
        "decoder_head": "trunk.2",
    }
    input_mean: Tensor
    input_deviation: Tensor
    grid_points: Tensor

    def __init__(
        self, T: int, latent: int, size: int, *, width: int, noise: float, discrete_count: int = 0
    ) -> None:
        super().__init__(T, latent, size)
        self.width, self.noise, self.learned_count = width, noise, latent - discrete_count
        self.training_config = TrainingConfig(
            optimiser="soap",
            learning_rate=5e-3 * (32 / width) ** 0.5,
            anneal_learning_rate=True,
            gpu_batch_size=1024,
            warmup_fraction=0.9,
            loss_weighted_sampling=True,
            shard_batches=True,
        )
        feature_count = width * (GRID_SIDE // PATCH_SIDE // 2) ** 2
        self.patch_encoder = nn.Sequential(
            nn.Conv2d(PATCH_SIDE**2, width // 2, 1),
            nn.SiLU(),
            nn.Conv2d(width // 2, width, 2, stride=2),
            nn.SiLU(),
            nn.Flatten(),
            build_mlp(feature_count, 4 * width, 4 * width, self.learned_count),
        )
        self.register_buffer("input_mean", torch.zeros(GRID_SIDE**2))
        self.register_buffer("input_deviation", torch.ones(()))
        grid_points = torch.from_numpy(get_cell_centres(GRID_SIDE))
        self.register_buffer("grid_points", grid_points, persistent=False)

    @abstractmethod
    def iterate_normal_equations(self, z: Tensor, batch: Batch) -> Iterator[NormalEquations]:
        """Yield one or more linearisations of the residual in the learned part of `z`."""

    def calibrate_statistics(self, records: Tensor) -> None:
        distances = _compress_grid_distances(records)
        self.input_mean.copy_(distances.mean(0))
        self.input_deviation.copy_((distances - self.input_mean).std().clamp(min=0.05))

    def build_batch(self, records: Tensor, rng: np.random.Generator | None = None) -> Batch:
        count, device = len(records), records.device
        samples = records[:, GRID_SIDE**2 : DISTANCE_RECORD_LENGTH].view(count, SAMPLE_COUNT, 3)
        noise = np.zeros((count, self.latent), np.float32)
        cells = np.arange(0, GRID_SIDE**2, SAMPLES_PER_GRID_POINT - 1)
        if rng is not None:
            point_count = CPU_POINT_COUNT if records.is_cpu else GPU_POINT_COUNT
            start = rng.integers(SAMPLE_COUNT - point_count)
            samples = samples[:, start : start + point_count]
            cells = rng.integers(GRID_SIDE**2, size=point_count // SAMPLES_PER_GRID_POINT)
            if self.noise:
                draws = rng.standard_normal((count, self.learned_count), np.float32)
                noise[:, : self.learned_count] = self.noise * draws
        samples = samples / QUANTISATION_STEPS
        indices = torch.from_numpy(cells).to(device, non_blocking=True)
        x = (_compress_grid_distances(records) - self.input_mean) / self.input_deviation
        distances = torch.cat([samples[..., 2], records[:, indices] / QUANTISATION_STEPS], 1)
        return (
            F.pixel_unshuffle(x.view(count, 1, GRID_SIDE, GRID_SIDE), PATCH_SIDE),
            torch.from_numpy(noise).to(device, non_blocking=True),
            torch.cat([samples[..., :2], self.grid_points[indices].expand(count, -1, -1)], 1),
            distances * REFERENCE_SIZE,
        )

    def forward(self, stack: Tensor, *conditioning: Tensor) -> Trial:
        z = self.patch_encoder(stack)
        return self.decode(z + conditioning[0]), z

    def run_trials(self, batch: Batch) -> list[Trial]:
        """Return the trials for a batch; in training, only the first and the last."""
        trials = [self(*batch)]
        trial_count = min(self.T, MAX_TRAINING_TRIALS) if self.training else self.T
        if trial_count == 1 or self.is_warmup:
            return trials
        codes = self._correct_codes(trials[0][1].detach(), batch, trial_count - 1)
        codes = codes[-1:] if self.training else codes
        return trials + [(self.decode(z + batch[1]), z) for z in codes]

    def compute_objective(self, losses: Tensor, trials: Sequence[Trial], batch: Batch) -> Tensor:
        """Return the log losses of the first and the last trial, plus the whitening penalty.

        The logarithm keeps gradients at one scale while a loss falls a thousandfold.
        """
        z = trials[0][1][:, : self.learned_count]
        excess = z.T @ z / len(z) - torch.eye(self.learned_count, device=z.device)
        whitening = z.mean(0).square().mean() + excess.square().mean()
        objective = (losses.mean() + LOSS_OFFSET).log()
        if len(trials) > 1:
            first_losses = self.compute_losses(trials[0], batch)
            objective = (objective + (first_losses.mean() + LOSS_OFFSET).log()) / 2
        return objective + WHITENING_WEIGHT * whitening

    def get_identity_tangents(self, z: Tensor) -> Tensor:
        """Return the (n, k, k) derivative of the learned part of `z` with respect to itself."""
        return torch.eye(self.learned_count, device=z.device).expand(len(z), -1, -1)

    @torch.no_grad()
    def _correct_codes(self, z: Tensor, batch: Batch, step_count: int) -> list[Tensor]:
        """Return the codes after each of `step_count` steps. No step raises an image's error."""
        identity = self.get_identity_tangents(z)
        errors, codes = self._compute_code_errors(z, batch), []
        if not self.training:  # On an unfamiliar image, the mean code may be the better start.
            mean = torch.cat([0 * z[:, : self.learned_count], z[:, self.learned_count :]], 1)
            z, errors = self._select_codes(z, errors, mean, batch)
        for _ in range(step_count):
            start = z
            for matrix, vector in self.iterate_normal_equations(start, batch):
                scale = matrix.diagonal(dim1=1, dim2=2).mean(1)[:, None, None] + 1e-12
                for damping in TRAINING_DAMPINGS if self.training else DAMPINGS:
                    step = torch.linalg.solve_ex(matrix + damping * scale * identity, vector)[0]
                    candidate = start + F.pad(step[..., 0], (0, self.latent - self.learned_count))
                    z, errors = self._select_codes(z, errors, candidate.nan_to_num(0, 0, 0), batch)
            codes.append(z)
        return codes

    def _select_codes(
        self, z: Tensor, errors: Tensor, candidates: Tensor, batch: Batch
    ) -> tuple[Tensor, Tensor]:
        """Return the better of each code and its candidate, and the errors of those."""
        candidate_errors = self._compute_code_errors(candidates, batch)
        is_better = candidate_errors < errors
        return torch.where(is_better[:, None], candidates, z), candidate_errors.where(
            is_better, errors
        )

    def _compute_code_errors(self, z: Tensor, batch: Batch) -> Tensor:
        """Return (n,) losses, with a penalty on codes far from the training codes."""
        penalty = 1 + CODE_PENALTY * z[:, : self.learned_count].square().mean(1)
        return self.compute_losses((self.decode(z), z), batch) * penalty


def _compress_grid_distances(records: Tensor) -> Tensor:
    """Return the grid distances on a scale that is logarithmic far from the outline."""
    return torch.asinh(records[:, : GRID_SIDE**2] * (REFERENCE_SIZE / QUANTISATION_STEPS / 24))
