"""An autoencoder for thin, unbranched walls, whose decoder draws them as spline strokes.

For any code a stroke is smooth and unbroken, and between two codes it moves where a field would
fade out and in. That suits a search over families whose walls vary freely.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import ClassVar, NamedTuple

import numpy as np
import shapely
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.outline import build_from_rings
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.networks.base import Batch
from shapeopt.networks.features.distances import (
    DISTANCE_RECORD_LENGTH,
    QUANTISATION_STEPS,
    REFERENCE_SIZE,
)
from shapeopt.networks.features.walls import STATION_COUNT, build_wall_record, get_rotations
from shapeopt.networks.models.corrective import (
    CorrectiveAutoencoder,
    NormalEquations,
    build_distance_equations,
    build_normal_equations,
    compute_distance_losses,
)
from shapeopt.networks.models.layers import apply_with_tangents, build_mlp
from shapeopt.networks.models.splines import (
    build_spline_basis,
    build_spline_table,
    build_stroke_outline,
    find_nearest_points,
)
from shapeopt.networks.rrae import Trial

OUTLINE_EDGE_COUNT, HUB_EDGE_COUNT = 64, 48
CONTROL_SCALES = (64.0, 64.0, 2.0, 4.0)  # Of a control point's right, down, radius and presence.
HUB_SCALE = 8.0
MIN_RADIUS = 1.0
PRESENCE_MARGIN = 4.0  # The target magnitude of a presence logit, and of an absent hub's radius.
RADIUS_WEIGHT, PRESENCE_WEIGHT, ROUGHNESS_WEIGHT, HUB_WEIGHT = 4.0, 6.0, 0.1, 0.5
OUTLINE_WEIGHT = 20.0
WALL_STEP_WEIGHT = 0.02  # Of the wall residuals in a step on the outline residuals.
DESCRIPTOR_SIDE, DESCRIPTOR_BLUR = 10, 0.8  # Cells.
DESCRIPTOR_RADIUS = 10.0  # The radius at which thickness has the same weight as length.


class StrokeOutput(NamedTuple):
    """A batch of decoder outputs, in 1/512 of the image's width.

    Attributes:
        controls: (n, strokes, controls, 4) right and down from the centre, radius, and a logit
            whose mean along the stroke is positive if the stroke is present.
        hub_radius: (n,) radius of a disc at the centre, drawn if it exceeds the minimum radius.
        order: (n,) order of the rotational symmetry.
    """

    controls: Tensor
    hub_radius: Tensor
    order: Tensor


class StrokeAutoencoder(CorrectiveAutoencoder):
    """Draws walls as splines, repeats them about the image's centre, and may add a hub there.

    After the base class's tensors, a batch holds the traced walls as (n, strokes, variants,
    stations, 3), a variant being a rotated copy in one direction; the hub radii; and the orders.

    Args:
        T: The number of trials.
        latent: The length of the code z.
        size: The side of the images, in pixels.
        width: The network's width.
        noise: The standard deviation added to z in training.
        strokes: The maximum number of walls, not counting rotated copies.
        controls: The number of control points of each wall.
        symmetry: The order of the rotational symmetry.
        max_symmetry: If above `symmetry`, each order up to this one is accepted, and the last
            number of the code is the order.

    Raises:
        InputError: If `max_symmetry` is below `symmetry`, or leaves no learned number in the code.
    """

    option_names = ("width", "noise", "strokes", "controls", "symmetry", "max_symmetry")
    stored_prefixes: ClassVar = {
        **CorrectiveAutoencoder.stored_prefixes,
        "linear_decoder": "skip",
        "hub_head": "hub",
        "min_radius": "min_radius",
    }
    min_radius: Tensor
    station_basis: Tensor
    spline_table: Tensor
    control_scales: Tensor
    rotation_matrices: Tensor
    assignments: Tensor
    presence_weights: Tensor

    def __init__(
        self,
        T: int,
        latent: int,
        size: int,
        *,
        width: int = 32,
        noise: float = 0.0,
        strokes: int = 4,
        controls: int = 8,
        symmetry: int = 1,
        max_symmetry: int | None = None,
    ) -> None:
        orders = tuple(range(symmetry, (max_symmetry or symmetry) + 1))
        if not orders:
            raise InputError(f"`max_symmetry={max_symmetry}` is below `symmetry={symmetry}`")
        if len(orders) > 1 and latent < 2:
            raise InputError(
                "`max_symmetry` takes one number of the code, so `latent=1` is too low"
            )
        super().__init__(T, latent, size, width=width, noise=noise, discrete_count=len(orders) > 1)
        self.strokes, self.controls = strokes, controls
        self.symmetry, self.max_symmetry, self.symmetry_orders = symmetry, max_symmetry, orders
        self.training_config = replace(
            self.training_config, batch_size=128, warmup_fraction=0.7, loss_weighted_sampling=False
        )
        self.prepare_record = partial(
            build_wall_record, max_wall_count=strokes, symmetry_orders=orders
        )
        self.decoder_body = build_mlp(self.learned_count, *[4 * width] * 3).append(nn.SiLU())
        self.decoder_head = nn.Linear(4 * width, strokes * controls * 4)
        self.linear_decoder = nn.Linear(self.learned_count, strokes * controls * 4, bias=False)
        self.hub_head = nn.Linear(4 * width, 1)
        for layer in (self.decoder_head, self.linear_decoder, self.hub_head):
            layer.weight.data *= 0.1
        # The strokes start as spokes, so that each learns the walls of one sector.
        angles = torch.arange(strokes) * (2 * torch.pi / strokes / symmetry)
        spokes = torch.linspace(0.5, 3, controls) * torch.exp(1j * angles)[:, None]
        initial = [spokes.real, spokes.imag, 2 + 0 * spokes.real, 0 * spokes.real]
        self.decoder_head.bias.data = torch.stack(initial, -1).flatten()
        self.hub_head.bias.data.fill_(-PRESENCE_MARGIN / HUB_SCALE)

        self._outline_basis = build_spline_basis(controls, OUTLINE_EDGE_COUNT)
        # Lower orders repeat their copies, so that every image has the same number.
        factors = [np.resize(get_rotations(order), orders[-1]) for order in orders]
        matrices = [
            [[[f.real, f.imag, 0], [-f.imag, f.real, 0], [0, 0, 1]] for f in row] for row in factors
        ]
        constants = {
            "station_basis": build_spline_basis(controls, STATION_COUNT - 1),
            "control_scales": CONTROL_SCALES,
            "rotation_matrices": matrices,
            "presence_weights": self._outline_basis.mean(axis=0),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        assignments = torch.tensor(list(permutations(range(strokes))))
        self.register_buffer("assignments", assignments, persistent=False)
        self.register_buffer("spline_table", build_spline_table(controls), persistent=False)
        self.register_buffer("min_radius", torch.tensor(MIN_RADIUS))

    def calibrate_statistics(self, records: Tensor) -> None:
        """Also set the minimum radius to that of the thinnest walls in the data."""
        super().calibrate_statistics(records)
        radii = self.build_batch(records)[4][:, :, 0, :, 2].median(2).values
        if (radii[:, 0] > 0).float().mean() < 0.5:
            symmetry = f" with {self.symmetry}-fold symmetry about the centre" * (self.symmetry > 1)
            raise InputError(f"most images show no thin walls{symmetry}: use `model='field'`")
        self.min_radius.copy_(radii[radii > 0].quantile(0.02).clamp(min=MIN_RADIUS))

    def build_batch(self, records: Tensor, rng: np.random.Generator | None = None) -> Batch:
        values = records[:, DISTANCE_RECORD_LENGTH:] * (REFERENCE_SIZE / QUANTISATION_STEPS)
        walls = values[:, :-2].reshape(-1, self.strokes, 1, STATION_COUNT, 3)
        orders = values[:, -1].round()
        copies = walls @ self._get_rotation_matrices(orders)[:, None]
        variants = torch.cat([copies, copies.flip(3)], 2)
        return *super().build_batch(records, rng), variants, values[:, -2], orders

    def forward(self, stack: Tensor, *conditioning: Tensor) -> Trial:
        z = self.patch_encoder(stack)
        if self.learned_count < self.latent:
            z = torch.cat([z, conditioning[-1][:, None]], 1)
        return self.decode(z + conditioning[0]), z

    def decode(self, z: Tensor) -> Tensor:
        """Return one row per code, which `split_output` takes apart."""
        learned = z[:, : self.learned_count]
        hidden = self.decoder_body(learned)
        controls = self.decoder_head(hidden) + self.linear_decoder(learned)
        order = z[:, -1:].detach().round().clamp(self.symmetry, self.symmetry_orders[-1])
        return torch.cat(
            [self._scale_controls(controls), HUB_SCALE * self.hub_head(hidden), order], 1
        )

    def split_output(self, output: Tensor) -> StrokeOutput:
        """Return the parts of (n, length) rows from `decode`."""
        controls = output[:, :-2].reshape(-1, self.strokes, self.controls, 4)
        return StrokeOutput(controls, output[:, -2], output[:, -1])

    def compute_distances(self, output: Tensor, points: Tensor) -> Tensor:
        """Return the (n, m) signed distances of (n, m, 2) points from the decoded outlines."""
        return self._measure_outline(self.split_output(output), points)[0]

    def compute_losses(self, trial: Trial, batch: Batch) -> Tensor:
        """Compare each wall with the stroke assigned to it; unassigned strokes must be absent.

        After the warm-up the outline's distances count too, which corrects errors of tracing.
        """
        output = self.split_output(trial[0])
        curves = self.station_basis @ output.controls
        walls, has_wall = self._assign_walls(curves, batch[4])
        errors = walls - curves[..., :3]
        fit = (errors[..., :2].norm(dim=3) + RADIUS_WEIGHT * errors[..., 2].abs()).mean(2)
        roughness = curves.diff(3, dim=2).square().mean(2) @ (
            CONTROL_SCALES[0] / self.control_scales
        )
        presence = F.softplus(curves[..., 3].mean(2) * (1 - 2 * has_wall))
        losses = (has_wall * fit + ROUGHNESS_WEIGHT * roughness + PRESENCE_WEIGHT * presence).sum(1)
        losses = losses + HUB_WEIGHT * _compute_hub_residuals(output.hub_radius, batch[5]).abs()
        if not self.is_warmup:
            distances = self.compute_distances(trial[0], batch[2])
            outline_errors = compute_distance_losses(distances, batch[3]).log1p().mean(1)
            losses = losses + OUTLINE_WEIGHT * outline_errors
        return torch.mul(losses, has_wall.amax(1))  # An image without walls is ignored.

    def iterate_normal_equations(self, z: Tensor, batch: Batch) -> Iterator[NormalEquations]:
        """Yield the equations of the traced walls, and then those of the outline.

        The first converge from far away and add or remove strokes. The second are exact where
        walls touch or cross, which tracing is not.
        """
        output = self.split_output(self.decode(z))
        learned = z[:, : self.learned_count]
        hidden = apply_with_tangents(self.decoder_body, learned, self.get_identity_tangents(z))
        tangents = hidden[1] @ self.decoder_head.weight.T + self.linear_decoder.weight.T
        tangents = self._scale_controls(tangents).unflatten(2, output.controls.shape[1:])
        hub_tangents = HUB_SCALE * hidden[1] @ self.hub_head.weight.T

        wall_equations = self._build_wall_equations(output, tangents, hub_tangents, batch)
        yield wall_equations

        distances, weights, normals, is_hub = self._measure_outline(output, batch[2])
        gradients = weights[..., None] * F.pad(-normals, (0, 1), value=-1)[:, :, None]
        jacobian = tangents[..., :3].flatten(2) @ gradients.flatten(2).mT
        jacobian = torch.where(is_hub[:, None], -hub_tangents, jacobian)
        matrix, vector = build_distance_equations(jacobian, distances, batch[3])
        wall_weight = WALL_STEP_WEIGHT * distances.shape[1] / STATION_COUNT
        yield NormalEquations(
            matrix + wall_weight * wall_equations.matrix,
            vector + wall_weight * wall_equations.vector,
        )

    def compute_descriptors(self, z: Tensor) -> Tensor:
        """Return blurred maps of the walls' length, direction and thickness.

        Unlike a code, they ignore absent strokes, and which stroke draws which wall.
        """
        controls, _, orders = self.split_output(self.decode(z))
        rotations = self._get_rotation_matrices(orders)[:, None]
        copies = (self.station_basis @ controls)[:, :, None, :, :3] @ rotations
        midpoints = (copies[..., 1:, :] + copies[..., :-1, :]).flatten(1, 3) / 2
        is_distinct = torch.arange(copies.shape[2], device=z.device) < orders[:, None]
        is_drawn = self._get_presence(controls)[..., None] & is_distinct[:, None]
        dx, dy, _ = (copies.diff(dim=3) * is_drawn[..., None, None]).flatten(1, 3).unbind(2)
        length = torch.hypot(dx, dy).clamp(min=1e-9)
        # The angle is doubled, so that a wall is the same in both directions.
        cosine, sine = (dx * dx - dy * dy) / length, 2 * dx * dy / length
        thickness = length * midpoints[..., 2] / DESCRIPTOR_RADIUS
        weights = torch.stack([length, cosine, sine, thickness], 1)
        centres = torch.arange(DESCRIPTOR_SIDE, device=z.device) - (DESCRIPTOR_SIDE - 1) / 2
        offsets = midpoints[..., :2, None] * (DESCRIPTOR_SIDE / REFERENCE_SIZE) - centres
        across, down = torch.exp(-0.5 * (offsets / DESCRIPTOR_BLUR).square().clamp(max=50)).unbind(
            2
        )
        return ((weights[:, :, None] * down.mT[:, None]).flatten(1, 2) @ across).flatten(1)

    def render_image(self, output: Tensor) -> FloatArray:
        frame = Frame(0, 0, 1, self.size)
        return rasterise(self.build_shape(output, frame), frame) / np.float32(255)

    def build_shape(self, output: Tensor, frame: Frame) -> Shape:
        controls, hub_radius, order = self.split_output(output[None])
        curves = self._outline_basis @ controls[0].cpu().numpy()
        is_present, min_radius = (
            self._get_presence(controls)[0].cpu().numpy(),
            float(self.min_radius),
        )
        scale, rotations = frame.width / REFERENCE_SIZE, get_rotations(int(order))
        centre = complex(frame.left + frame.width / 2, frame.top - frame.width / 2)
        outlines = []
        for x, y, radii, _ in curves[is_present].transpose(0, 2, 1):
            outline = scale * build_stroke_outline(x - 1j * y, np.maximum(radii, min_radius))
            outlines += list(centre + np.outer(rotations, outline))
        if hub_radius > min_radius:
            outlines.append(centre + scale * float(hub_radius) * get_rotations(HUB_EDGE_COUNT))
        rings = [np.column_stack([outline.real, outline.imag]) for outline in outlines]
        return build_from_rings(rings, Shape(shapely.MultiPolygon(), frame.units))

    def _scale_controls(self, values: Tensor) -> Tensor:
        return (torch.unflatten(values, -1, (-1, 4)) * self.control_scales).flatten(-2)

    def _get_rotation_matrices(self, orders: Tensor) -> Tensor:
        """Return the (n, copies, 3, 3) matrices that rotate (right, down, radius) rows."""
        return self.rotation_matrices[orders.nan_to_num(self.symmetry).long() - self.symmetry]

    def _get_presence(self, controls: Tensor) -> Tensor:
        """Return (n, strokes) whether each stroke is drawn. At least one always is."""
        logits = controls[..., 3] @ self.presence_weights
        return logits >= logits.amax(-1, keepdim=True).clamp(max=0)

    @torch.no_grad()
    def _assign_walls(self, curves: Tensor, variants: Tensor) -> tuple[Tensor, Tensor]:
        """Return each stroke's (stations, 3) wall in its nearest variant, and 1 if it exists."""
        exists = (variants[:, :, 0, 0, 2] > 0).float()
        gaps = torch.cdist(curves[..., :3].flatten(2), variants.flatten(3).flatten(1, 2))
        gaps, nearest_variants = gaps.unflatten(2, variants.shape[1:3]).min(3)
        costs = gaps / STATION_COUNT**0.5 - PRESENCE_WEIGHT * curves[..., 3].mean(2, True).tanh()
        totals = (costs * exists[:, None])[:, self.assignments[0], self.assignments].sum(2)
        walls = self.assignments[totals.argmin(1)]
        chosen_variants = nearest_variants.gather(2, walls[..., None])[..., 0]
        images = torch.arange(len(curves), device=curves.device)[:, None]
        return variants[images, walls, chosen_variants], exists.gather(1, walls)

    def _build_wall_equations(
        self, output: StrokeOutput, tangents: Tensor, hub_tangents: Tensor, batch: Batch
    ) -> NormalEquations:
        """Linearise the errors of the stations, the presence logits and the hub's radius."""
        curves = self.station_basis @ output.controls
        walls, has_wall = self._assign_walls(curves, batch[4])
        errors = walls - curves[..., :3]
        station_weights = has_wall[..., None] / (1 + errors.norm(dim=3).mean(2, keepdim=True))
        station_weights = station_weights[..., None].expand_as(errors).clone()
        station_weights[..., 2] *= RADIUS_WEIGHT
        signs = 2 * has_wall - 1
        logits = output.controls[..., 3] @ self.presence_weights
        presence_errors = signs * (PRESENCE_MARGIN - signs * logits).relu()
        hub_errors = _compute_hub_residuals(output.hub_radius, batch[5])[:, None]
        scalar_errors = torch.cat([presence_errors, hub_errors], 1)
        station_tangents = torch.einsum("pc,nkscd->nkspd", self.station_basis, tangents[..., :3])
        presence_tangents = tangents[..., 3] @ self.presence_weights
        return build_normal_equations(
            torch.cat([station_tangents.flatten(2), presence_tangents, hub_tangents], 2),
            torch.cat([errors.flatten(1), scalar_errors], 1),
            torch.cat([station_weights.flatten(1), 0.05 + 2 * (scalar_errors != 0)], 1),
        )

    def _measure_outline(
        self, output: StrokeOutput, points: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return, for (n, m, 2) points, their signed distances and what their derivatives need.

        That is the weights of the control points, the unit normals of the centre lines, and
        whether the hub is nearer than any stroke.
        """
        points, controls = (points - 0.5) * REFERENCE_SIZE, output.controls[..., :3]
        weights, queries = find_nearest_points(
            controls=controls,
            is_present=self._get_presence(output.controls),
            rotations=self._get_rotation_matrices(output.order)[..., :2, :2],
            points=points,
            table=self.spline_table,
        )
        discs = weights @ controls.flatten(1, 2)
        offsets = queries - discs[..., :2]
        lengths = (offsets.square().sum(2) + 1e-6).sqrt()
        distances = lengths - discs[..., 2]
        hub_distances = points.norm(dim=2) - output.hub_radius[:, None]
        is_hub = (output.hub_radius > self.min_radius)[:, None] & (hub_distances < distances)
        normals = offsets / lengths[..., None]
        return torch.where(is_hub, hub_distances, distances), weights, normals, is_hub


def _compute_hub_residuals(predicted: Tensor, target: Tensor) -> Tensor:
    """Return the (n,) errors of the hub's radius. An absent hub needs a negative radius."""
    return torch.where(target > 0, target - predicted, -(predicted + PRESENCE_MARGIN).relu())
