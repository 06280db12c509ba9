"""The default autoencoder, which learns the signed distance to the outline instead of pixels.

The decoder is a hypernetwork: it turns z into the weights of a small point network, which gives
the distance at any point. Training evaluates only points near the outline, so a step costs the
same at any image size. For detailed shapes the decoder also produces a grid of local features.
"""

from collections.abc import Iterator
from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shapeopt.arrays import FloatArray, compile_kernel
from shapeopt.geometry.contour import trace_field
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.networks.base import Batch
from shapeopt.networks.features.distances import (
    GRID_SIDE,
    QUANTISATION_STEPS,
    REFERENCE_SIZE,
    build_distance_record,
)
from shapeopt.networks.models.corrective import (
    CorrectiveAutoencoder,
    NormalEquations,
    build_distance_equations,
    compute_distance_losses,
)
from shapeopt.networks.models.layers import apply_with_tangents, build_mlp, compute_silu_slope
from shapeopt.networks.rrae import Trial

MONOMIAL_COUNT = 6  # 1, x, y, xx, xy, yy: a single unit can then follow a conic.
FEATURE_COUNT = 4  # Channels of the grid. The first is also added to the distance.
OUTPUT_SCALE, LAST_ROW_SCALE = 16.0, 0.1


class FieldAutoencoder(CorrectiveAutoencoder):
    """Decodes any kind of shape as a signed distance field.

    An output is one row: the point network's weights, then the feature grid if there is one.

    Args:
        T: The number of trials.
        latent: The length of the code z.
        size: The side of the images, in pixels.
        width: The width of the point network.
        noise: The standard deviation added to z in training.
        grid: The side of the feature grid, in cells; 0 for none.
    """

    prepare_record = staticmethod(build_distance_record)
    option_names = ("width", "noise", "grid")
    stored_prefixes: ClassVar = {
        **CorrectiveAutoencoder.stored_prefixes,
        "point_layers": "layers",
        "output_weights": "last",
        "grid_head": "grid_head",
    }

    def __init__(
        self, T: int, latent: int, size: int, *, width: int = 32, noise: float = 0.0, grid: int = 0
    ) -> None:
        super().__init__(T, latent, size, width=width, noise=noise)
        self.grid, self.depth = grid, 3 if width < 64 else 4
        self._input_count = MONOMIAL_COUNT + FEATURE_COUNT * bool(grid)
        self._weight_count = (self._input_count + self.depth) * width
        self.decoder_body = build_mlp(latent, *[4 * width] * (self.depth - 1)).append(nn.SiLU())
        self.decoder_head = nn.Linear(4 * width, self._weight_count)
        self.point_layers = nn.ModuleList(list(build_mlp(*[width] * self.depth))[::2])
        self.output_weights = nn.Parameter(torch.randn(width) * (2 / width) ** 0.5)
        if grid:
            self.grid_head = nn.Linear(4 * width, FEATURE_COUNT * grid**2)
            self.grid_head.weight.data *= 0.1
            self.output_weights.data *= 0.1

    def calibrate_statistics(self, records: Tensor) -> None:
        super().calibrate_statistics(records)
        if self.grid:  # Training starts from the mean shape.
            mean = records[:, : GRID_SIDE**2].float().mean(0).view(1, 1, GRID_SIDE, GRID_SIDE)
            resized = F.interpolate(mean, self.grid, mode="bilinear").flatten()
            scale = REFERENCE_SIZE / QUANTISATION_STEPS / OUTPUT_SCALE
            self.grid_head.bias.data[: self.grid**2] = scale * resized

    def decode(self, z: Tensor) -> Tensor:
        hidden = self.decoder_body(z)
        weights: Tensor = self.decoder_head(hidden)
        return torch.cat([weights, self.grid_head(hidden)], 1) if self.grid else weights

    def compute_distances(self, output: Tensor, points: Tensor) -> Tensor:
        """Return the (n, m) signed distances of (n, m, 2) points from the decoded outlines."""
        return self._run_point_network(output, points)[0]

    def compute_losses(self, trial: Trial, batch: Batch) -> Tensor:
        return compute_distance_losses(self.compute_distances(trial[0], batch[2]), batch[3]).mean(1)

    def iterate_normal_equations(self, z: Tensor, batch: Batch) -> Iterator[NormalEquations]:
        """Chain the decoder's forward-mode derivatives with the point network's reverse mode."""
        points = batch[2]
        hidden = apply_with_tangents(self.decoder_body, z, self.get_identity_tangents(z))
        output, weight_tangents = apply_with_tangents(self.decoder_head, *hidden)
        if self.grid:
            grid, grid_tangents = apply_with_tangents(self.grid_head, *hidden)
            output = torch.cat([output, grid], 1)
        distances, inputs, preactivations = self._run_point_network(output, points)

        first_weights, _, output_weights = self._split_weights(output)
        gradients = [output_weights * compute_silu_slope(preactivations[-1])]
        for layer, values in zip(self.point_layers[::-1], preactivations[-2::-1], strict=True):
            weight = cast(nn.Linear, layer).weight
            gradients.insert(0, (gradients[0] @ weight) * compute_silu_slope(values))
        rows = [*gradients[1:], OUTPUT_SCALE * LAST_ROW_SCALE * F.silu(preactivations[-1])]
        first_rows = (inputs[..., None] * gradients[0][:, :, None]).flatten(2)
        jacobian = weight_tangents @ torch.cat([first_rows, *rows], 2).mT
        if self.grid:
            feature_gradients = first_weights[:, MONOMIAL_COUNT:] @ gradients[0].mT
            feature_gradients[:, 0] += OUTPUT_SCALE
            features = self._interpolate_grid(grid_tangents, points).unflatten(1, (self.latent, -1))
            jacobian += (features * feature_gradients[:, None]).sum(2)
        yield build_distance_equations(jacobian, distances, batch[3])

    def render_image(self, output: Tensor) -> FloatArray:
        frame = Frame(0, 0, 1, self.size)
        shape = trace_field(-self._sample_field(output, self.size), frame)
        return rasterise(shape, frame) / np.float32(255)

    def build_shape(self, output: Tensor, frame: Frame) -> Shape:
        """Trace the zero level, for a large image at half resolution unless it has a slit."""
        field = self._sample_field(output, self.size // 2 if self.size >= 512 else self.size)
        if len(field) < self.size and _has_slit(field, REFERENCE_SIZE / len(field)):
            field = self._sample_field(output, self.size)
        return trace_field(-field, frame.resized(len(field)))

    def _split_weights(self, output: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
        """Return the point network's first weights, hidden biases and output weights."""
        rows = output[:, : self._weight_count].unflatten(1, (-1, self.width))
        first, *biases, last = rows.split([self._input_count] + [1] * self.depth, 1)
        return first, biases, OUTPUT_SCALE * (self.output_weights + LAST_ROW_SCALE * last)

    def _run_point_network(
        self, output: Tensor, points: Tensor
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Return the (n, m) distances, the first layer's inputs and each layer's preactivations."""
        x, y = (4 * points - 2).unbind(-1)
        inputs = torch.stack([x, y, x * x, x * y, y * y, torch.ones_like(x)], -1)
        if self.grid:
            features = self._interpolate_grid(output[:, self._weight_count :], points)
            inputs = torch.cat([inputs, features.mT], -1)
        first_weights, biases, output_weights = self._split_weights(output)
        preactivations = [inputs @ first_weights]
        for layer, bias in zip(self.point_layers, biases, strict=True):
            linear = cast(nn.Linear, layer)
            product = F.silu(preactivations[-1]) @ linear.weight.T
            preactivations.append(product.add_(bias + linear.bias))
        distances = torch.bmm(output_weights, F.silu(preactivations[-1]).mT)[:, 0]
        if self.grid:
            distances = distances + OUTPUT_SCALE * features[:, 0]
        return distances, inputs, preactivations

    def _interpolate_grid(self, grid: Tensor, points: Tensor) -> Tensor:
        """Return the (n, channels, m) values at (n, m, 2) points of a quadratic B-spline.

        Bilinear interpolation would show the cells as facets in the outline. The spline's nine
        taps equal the mean of four bilinear samples.
        """
        position = points * self.grid
        cell = position.floor()
        fraction = position - cell
        low = (cell + 0.5 - (1 - fraction).square()) * (2 / self.grid) - 1
        high = (cell + 0.5 + fraction.square()) * (2 / self.grid) - 1
        mixed = [torch.stack([a[..., 0], b[..., 1]], -1) for a, b in ((low, high), (high, low))]
        samples = F.grid_sample(
            grid.reshape(len(grid), -1, self.grid, self.grid),
            torch.stack([low, high, *mixed], 1),
            padding_mode="border",
            align_corners=False,
        )
        return samples.mean(2)

    def _sample_field(self, output: Tensor, side: int) -> FloatArray:
        """Return the (side, side) distances, refining a coarse grid only near the outline."""
        sides = [side]
        while sides[-1] > GRID_SIDE:
            sides.append((sides[-1] + 1) // 2)
        field = output.new_zeros(1, 1, 1, 1)
        for count in reversed(sides):
            field = F.interpolate(field, count, mode="bilinear")
            # Across a thin wall, interpolation overestimates the distance by up to 1.4 cells.
            is_near = field[0, 0].abs() < 1.8 * REFERENCE_SIZE / count
            rows, columns = is_near.nonzero(as_tuple=True)
            points = (torch.stack([columns, rows], -1) + 0.5) / count
            field[0, 0, rows, columns] = self.compute_distances(output[None], points[None])[0]
        return field[0, 0].cpu().numpy()


@compile_kernel()
def _has_slit(field: FloatArray, cell_size: float) -> bool:
    """Return whether the distances have a ridge near zero, with material on both sides."""
    for row in range(1, len(field) - 1):
        for column in range(1, len(field) - 1):
            value = field[row, column]
            if abs(value) < cell_size / 2:
                for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
                    sides = field[row - down, column - right], field[row + down, column + right]
                    if max(sides) < min(value - cell_size / 4, 0):
                        return True
    return False
