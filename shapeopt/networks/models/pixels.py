"""Autoencoders that read and write pixels: the RRAE paper's three, and a custom torch module."""

from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shapeopt.errors import InputError
from shapeopt.networks.base import Autoencoder, Batch, TrainingConfig
from shapeopt.networks.features.pixels import MAX_CLASS_COUNT
from shapeopt.networks.metrics import MIN_NMS_SIZE, compute_mean_nms_tensor
from shapeopt.networks.rrae import Trial

VAE_HIDDEN_WIDTH = 256
MAX_VAE_SIZE = 128
WARMUP_FRACTION, MAX_WARMUP_STEPS = 0.5, 1500


class PixelAutoencoder(Autoencoder):
    """An autoencoder of (n, 1, size, size) images under the loss "l1" or "nms".

    Raises:
        InputError: If the images are too small for the NMS loss.
    """

    def __init__(self, T: int, latent: int, size: int, loss: str) -> None:
        super().__init__(T, latent, size)
        if loss == "nms" and size < MIN_NMS_SIZE:
            raise InputError(f"`loss='nms'` needs images of {MIN_NMS_SIZE} pixels, not {size}")
        self.loss = loss

    def compute_losses(self, trial: Trial, batch: Batch) -> Tensor:
        """Return the (n,) losses. Each includes the batch's mean NMS, which is faster to get."""
        errors = (trial[0] - batch[0]).flatten(1)
        if self.is_warmup:
            # From a random start, L1 converges to the median image, which is nearly blank.
            return errors.square().mean(1)
        l1 = errors.abs().mean(1)
        if self.loss == "l1":
            return l1
        # MS-SSIM has no gradient where an output is too dark everywhere; L1 always has one.
        return compute_mean_nms_tensor(trial[0][:, 0].float(), batch[0][:, 0]) + l1


class ConvolutionalAutoencoder(PixelAutoencoder):
    """The paper's network: convolution, normalisation and ReLU, without skip connections.

    The paper states no layer sizes. Here each layer halves the image, down to at most 4 pixels.

    Args:
        T: The number of trials.
        latent: The length of the code z.
        size: The side of the images, in pixels.
        width: The channels of the first layer.
        norm: "batch" or "group".
        loss: "nms" or "l1". The default is NMS where the images are large enough.
    """

    training_config = TrainingConfig(
        learning_rate=1e-4,
        weight_decay=1e-5,
        batch_size=32,
        gpu_batch_size=32,
        warmup_fraction=WARMUP_FRACTION,
        max_warmup_steps=MAX_WARMUP_STEPS,
        bfloat16_devices=("cpu", "cuda"),
    )
    option_names = ("width", "norm", "loss")
    stored_prefixes: ClassVar = {
        "image_mean": "mean",
        "image_deviation": "deviation",
        "encoder": "encoder",
        "decoder": "decoder",
    }
    image_mean: Tensor
    image_deviation: Tensor

    def __init__(
        self,
        T: int,
        latent: int,
        size: int,
        *,
        width: int = 16,
        norm: str = "batch",
        loss: str | None = None,
    ) -> None:
        super().__init__(T, latent, size, loss or ("nms" if size >= MIN_NMS_SIZE else "l1"))
        self.width, self.norm = width, norm
        layer_count = (size - 1).bit_length() - 2
        side = -(-size // 2**layer_count)
        self.padding = side * 2**layer_count - size
        channels = [width * 2 ** min(index, 3) for index in range(layer_count)]

        def build_block(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
            count = layer.out_channels
            normalisation = nn.BatchNorm2d(count) if norm == "batch" else nn.GroupNorm(4, count)
            return nn.Sequential(layer, normalisation, nn.ReLU())

        self.encoder = nn.Sequential(
            *(build_block(nn.Conv2d(a, b, 4, 2, 1)) for a, b in pairwise([T, *channels])),
            nn.Flatten(),
            nn.Linear(channels[-1] * side**2, latent),
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, channels[-1] * side**2),
            nn.ReLU(),
            nn.Unflatten(1, (channels[-1], side, side)),
            *(build_block(nn.ConvTranspose2d(a, b, 4, 2, 1)) for a, b in pairwise(channels[::-1])),
            nn.ConvTranspose2d(width, 1, 4, 2, 1),
        )
        self.register_buffer("image_mean", torch.zeros(()))
        self.register_buffer("image_deviation", torch.ones(()))

    def calibrate_statistics(self, records: Tensor) -> None:
        images = self.build_batch(records)[0]
        self.image_mean.copy_(images.mean())
        self.image_deviation.copy_(images.std().clamp(min=1e-3))

    def forward(self, stack: Tensor, *conditioning: Tensor) -> Trial:
        centred = torch.cat([stack[:, :1] - self.image_mean, stack[:, 1:]], 1)
        z = self.encoder(F.pad(centred / self.image_deviation, (0, self.padding) * 2))
        return self.decode(z), z

    def decode(self, z: Tensor) -> Tensor:
        output: Tensor = self.decoder(z)[..., : self.size, : self.size]
        return output.float() * self.image_deviation + self.image_mean


class VariationalAutoencoder(Autoencoder):
    """The VAE of the paper's Table 1. z is sampled in training mode, and is its mean otherwise.

    Raises:
        InputError: If the images are too large for fully connected layers.
    """

    training_config = TrainingConfig(use_cuda_graph=True, bfloat16_devices=("cpu",))
    stored_prefixes: ClassVar = {"encoder": "encoder", "decoder": "decoder"}

    def __init__(self, T: int, latent: int, size: int, *, class_count: int = 0) -> None:
        super().__init__(T, latent, size)
        if size > MAX_VAE_SIZE:
            raise InputError(f"a VAE takes images of up to {MAX_VAE_SIZE} pixels, not {size}")
        self.class_count = class_count
        self.encoder = nn.Sequential(
            nn.Linear(T * size**2 + class_count, VAE_HIDDEN_WIDTH),
            nn.ReLU(),
            nn.Linear(VAE_HIDDEN_WIDTH, 2 * latent),
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent + class_count, VAE_HIDDEN_WIDTH),
            nn.ReLU(),
            nn.Linear(VAE_HIDDEN_WIDTH, size**2),
        )

    def build_batch(self, records: Tensor, rng: np.random.Generator | None = None) -> Batch:
        one_hot = records[:, -1:] == torch.arange(self.class_count, device=records.device)
        return *super().build_batch(records), one_hot.float()

    def forward(self, stack: Tensor, *conditioning: Tensor) -> Trial:
        moments = self.encoder(torch.cat([stack.flatten(1), *conditioning], 1))
        mean, log_variance = moments.float().chunk(2, 1)
        z = mean + torch.randn_like(mean) * (log_variance / 2).exp() if self.training else mean
        return self.decode(torch.cat([z, *conditioning], 1)), z, mean, log_variance

    def decode(self, z: Tensor) -> Tensor:
        output: Tensor = self.decoder(z)
        return output.float().sigmoid().view(-1, 1, self.size, self.size)

    def compute_losses(self, trial: Trial, batch: Batch) -> Tensor:
        """Return the sum of the paper's equations 1 and 2."""
        output, _, mean, log_variance = trial
        entropy = F.binary_cross_entropy(output, batch[0], reduction="none").flatten(1).sum(1)
        return entropy - 0.5 * (1 + log_variance - mean**2 - log_variance.exp()).sum(1)


class ConditionalVariationalAutoencoder(VariationalAutoencoder):
    """The CVAE of the paper's Table 1. `decode` takes z followed by the one-hot label.

    Raises:
        InputError: If the dataset has no usable labels.
    """

    needs_labels = True

    def __init__(self, T: int, latent: int, size: int, *, class_count: int) -> None:
        super().__init__(T, latent, size, class_count=class_count)
        if not 0 < class_count <= MAX_CLASS_COUNT:
            raise InputError(
                "`model='cvae'` needs a dataset with labels from 0 to 255, as MNIST has"
            )


class CustomAutoencoder(PixelAutoencoder):
    """Adapts a torch module that has `encode` and `decode`.

    `encode` maps (n, T, size, size) to (n, latent), and `decode` that to (n, 1, size, size).
    """

    training_config = TrainingConfig(
        anneal_learning_rate=True,
        warmup_fraction=WARMUP_FRACTION,
        max_warmup_steps=MAX_WARMUP_STEPS,
    )
    option_names = ("loss",)
    stored_prefixes: ClassVar = {"module": "own"}

    def __init__(
        self, T: int, latent: int, size: int, *, module: nn.Module, loss: str = "l1"
    ) -> None:
        super().__init__(T, latent, size, loss)
        self.module: Any = module

    def forward(self, stack: Tensor, *conditioning: Tensor) -> Trial:
        z = self.module.encode(stack)
        return self.decode(z), z

    def decode(self, z: Tensor) -> Tensor:
        output: Tensor = self.module.decode(z)
        return output
