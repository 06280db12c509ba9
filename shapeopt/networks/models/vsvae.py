"""The vertical-stream VAE, which reads and writes line segments, and its plain counterpart."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from shapeopt.arrays import FloatArray
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.networks.base import Autoencoder, Batch, TrainingConfig
from shapeopt.networks.features.streams import compute_streams, scale_segments
from shapeopt.networks.models.layers import build_mlp
from shapeopt.networks.rrae import Trial
from shapeopt.segments.rings import to_shape
from shapeopt.segments.sources import build_segment_record, make_unit_frame

DEFAULT_SEGMENT_COUNTS = {"even": 128, "outline": 128, "lsd": 30}
# This fraction of the training images is shown with shortened segments, down to the minimum ratio.
SHORTENED_FRACTION, MIN_LENGTH_RATIO = 0.25, 0.2
INITIAL_LOG_VARIANCE = -6.0
LOSS_OFFSET = 1e-5


class SegmentAutoencoder(Autoencoder):
    """A VAE whose records and outputs are line segments in a unit square about the origin.

    A batch holds the normalised features, the noise on z, and the (n, segments, 4) target.

    Args:
        T: The number of trials.
        latent: The length of the code z.
        size: The side of the images, in pixels.
        width: The network's width; hidden layers have eight times as many units.
        segments: The number of segments. The default depends on `source`.
        source: "even", "outline" or "lsd".
        weight_decay: The weight of the squared parameters in the objective (the paper's lambda).
    """

    training_config = TrainingConfig(
        optimiser="soap",
        learning_rate=3e-3,
        anneal_learning_rate=True,
        batch_size=128,
        gpu_batch_size=512,
        shard_batches=True,
    )
    option_names = ("width", "segments", "source", "weight_decay")
    stored_prefixes: ClassVar = {
        "feature_mean": "mean",
        "feature_deviation": "spread",
        "encoder": "encoder",
        "decoder": "decoder",
    }
    default_trial_count = 1
    encodes_segments = True
    feature_mean: Tensor
    feature_deviation: Tensor

    def __init__(
        self,
        T: int,
        latent: int,
        size: int,
        *,
        width: int = 32,
        segments: int | None = None,
        source: str = "even",
        weight_decay: float = 1e-4,
    ) -> None:
        super().__init__(T, latent, size)
        self.width, self.source, self.weight_decay = width, source, weight_decay
        self.segments = segments or DEFAULT_SEGMENT_COUNTS[source]
        self.prepare_record = partial(build_segment_record, count=self.segments, source=source)
        self.residual_channel_count = coordinate_count = 4 * self.segments
        feature_count = self.compute_features(torch.zeros(1, self.segments, 4)).shape[1]
        input_count, hidden = feature_count + coordinate_count * (T - 1), 8 * width
        self.encoder = build_mlp(input_count, hidden, hidden, 2 * latent)
        self.decoder = build_mlp(latent, hidden, hidden, hidden, coordinate_count)
        for last_layer in (self.encoder[-1], self.decoder[-1]):
            last_layer.get_parameter("weight").data *= 0.1
        self.register_buffer("feature_mean", torch.zeros(feature_count))
        self.register_buffer("feature_deviation", torch.ones(feature_count))

    def compute_features(self, segments: Tensor) -> Tensor:
        """Return one row per (segments, 4) drawing, which starts with its end points."""
        return segments.flatten(1)

    def calibrate_statistics(self, records: Tensor) -> None:
        features = self.compute_features(records.view(-1, self.segments, 4))
        self.feature_mean.copy_(features.mean(0))
        squares = (features - self.feature_mean).square()
        # A feature that is constant in training must stay bounded on another drawing.
        min_deviation = squares[:, : 4 * self.segments].mean().sqrt().clamp(min=1e-3)
        self.feature_deviation.copy_(squares.mean(0).sqrt().clamp(min=min_deviation))
        self.feature_deviation[: 4 * self.segments] = min_deviation

    def build_batch(self, records: Tensor, rng: np.random.Generator | None = None) -> Batch:
        inputs = target = records.view(-1, self.segments, 4)
        noise = torch.zeros(len(records), self.latent)
        if rng is not None:
            noise = torch.from_numpy(rng.standard_normal(tuple(noise.shape), np.float32))
            draws = rng.random((len(records), 1, 1), np.float32) / SHORTENED_FRACTION
            ratios = np.minimum(MIN_LENGTH_RATIO + (1 - MIN_LENGTH_RATIO) * draws, 1)
            inputs = scale_segments(target, torch.from_numpy(ratios).to(records.device))
        x = (self.compute_features(inputs) - self.feature_mean) / self.feature_deviation
        return x, noise.to(records.device), target

    def forward(self, stack: Tensor, *conditioning: Tensor) -> Trial:
        mean, excess = self.encoder(stack).chunk(2, 1)
        log_variance = (excess + INITIAL_LOG_VARIANCE).clamp(max=2)
        return self.decode(mean + conditioning[0] * (log_variance / 2).exp()), mean, log_variance

    def decode(self, z: Tensor) -> Tensor:
        mean, deviation = self.feature_mean[: 4 * self.segments], self.feature_deviation[0]
        end_points: Tensor = self.decoder(z) * deviation + mean
        return end_points.view(len(z), self.segments, 4)

    def compute_residual(self, x: Tensor, output: Tensor) -> Tensor:
        """Return the residual against the input segments, which may have been shortened."""
        mean, deviation = self.feature_mean[: 4 * self.segments], self.feature_deviation[0]
        return (x[:, : 4 * self.segments] - (output.flatten(1) - mean) / deviation) / 2

    def compute_losses(self, trial: Trial, batch: Batch) -> Tensor:
        return (trial[0] - batch[2]).abs().mean((1, 2))

    def compute_objective(self, losses: Tensor, trials: Sequence[Trial], batch: Batch) -> Tensor:
        """Return the paper's equation 6, with a Laplace likelihood at its most likely scale."""
        _, mean, log_variance = trials[-1]
        likelihood = 4 * self.segments * (losses.mean() + LOSS_OFFSET).log()
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1).mean() / 2
        squares = sum(weight.square().sum() for weight in self.parameters() if weight.ndim > 1)
        return likelihood + divergence + self.weight_decay * squares

    def render_image(self, output: Tensor) -> FloatArray:
        frame = make_unit_frame(self.size)
        return rasterise(self.build_shape(output, frame), frame) / np.float32(255)

    def build_shape(self, output: Tensor, frame: Frame) -> Shape:
        pixels = make_unit_frame(frame.size).to_pixels(output.view(-1, 2).cpu().numpy())
        return to_shape(frame.to_plane(pixels).reshape(-1, 4), frame.units)


class VerticalStreamAutoencoder(SegmentAutoencoder):
    """The segment VAE whose encoder also reads the geometric streams."""

    def compute_features(self, segments: Tensor) -> Tensor:
        return torch.cat([segments.flatten(1), compute_streams(segments).to_features()], 1)
