"""The geometry of spline strokes: their B-spline basis, nearest points and outlines."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.interpolate import BSpline
from torch import Tensor
from torch.nn import functional as F

from shapeopt.arrays import ComplexArray, FloatArray

CAP_EDGE_COUNT = 12
TABLE_EDGE_COUNT, TABLE_STRIDE = 960, 64  # The coarse search takes every 64th row of the table.


def build_spline_basis(control_count: int, edge_count: int) -> FloatArray:
    """Return the (edge_count + 1, control_count) weights of a clamped cubic B-spline."""
    knots = np.r_[0, 0, 0, np.linspace(0, 1, control_count - 2), 1, 1, 1]
    parameters = np.linspace(0, 1, edge_count + 1)
    return np.asarray(BSpline.design_matrix(parameters, knots, 3).toarray())


def build_spline_table(control_count: int) -> Tensor:
    """Return the (2, rows, control_count) basis and its derivative per row, finely sampled."""
    basis = build_spline_basis(control_count, TABLE_EDGE_COUNT)
    return torch.tensor(np.array([basis, np.gradient(basis, axis=0)]), dtype=torch.float32)


class NearestPoints(NamedTuple):
    """The nearest centre-line point of each of m query points.

    Attributes:
        weights: (n, m, strokes * controls) weights that give it from the control points.
        queries: (n, m, 2) query points, rotated from the nearest copy onto the stroke itself.
    """

    weights: Tensor
    queries: Tensor


@torch.no_grad()
def find_nearest_points(
    *, controls: Tensor, is_present: Tensor, rotations: Tensor, points: Tensor, table: Tensor
) -> NearestPoints:
    """Find the stroke, copy and spline parameter whose outline is nearest to each point.

    Args:
        controls: (n, strokes, controls, 3) right, down and radius.
        is_present: (n, strokes) whether each stroke is drawn.
        rotations: (n, copies, 2, 2) matrices that rotate row vectors onto each copy.
        points: (n, m, 2) query points, about the centre of rotation.
        table: From `build_spline_table`.
    """
    count, stroke_count = is_present.shape
    copy_count, point_count = rotations.shape[1], points.shape[1]
    queries = (points[:, None] @ rotations.mT).flatten(1, 2)
    centres, tangents = (table[:, None, None, ::TABLE_STRIDE] @ controls).unbind(0)

    # The squared distance to each station, less the part that all stations have in common.
    positions = centres[..., :2]
    scores = positions.square().sum(3)[:, :, None] - 2 * queries[:, None] @ positions.mT
    stations = scores.argmin(3)
    indices = stations[..., None].expand(-1, -1, -1, 5)
    nearest = torch.cat([centres, tangents[..., :2]], 3).gather(2, indices)
    offsets, tangents = queries[:, None] - nearest[..., :2], nearest[..., 3:]
    rows = _project_on_tangents(stations * TABLE_STRIDE, offsets, tangents)
    offsets -= (rows - stations * TABLE_STRIDE)[..., None] * tangents
    distances = offsets.norm(dim=3) - nearest[..., 2] + 1e4 * ~is_present[..., None]

    best = distances.view(count, -1, point_count).argmin(1, keepdim=True)
    rows = rows.view(count, -1, point_count).gather(1, best)[:, 0]
    copies = (best % copy_count)[..., None].expand(-1, -1, -1, 2)
    queries = queries.view(count, copy_count, point_count, 2).gather(1, copies)[:, 0]
    strokes = best[:, 0] // copy_count
    selector = F.one_hot(strokes, stroke_count)[..., None]
    # A second projection removes the error that curvature leaves after the first.
    weights = (selector * table[:, rows][..., None, :]).flatten(3)
    positions, tangents = (weights @ controls[..., :2].flatten(1, 2)).unbind(0)
    rows = _project_on_tangents(rows, queries - positions, tangents)
    return NearestPoints((selector * table[0, rows][:, :, None]).flatten(2), queries)


def _project_on_tangents(rows: Tensor, offsets: Tensor, tangents: Tensor) -> Tensor:
    """Return the table rows reached by following the (..., 2) tangents towards the offsets."""
    steps = (offsets * tangents).sum(-1) / (tangents.square().sum(-1) + 1e-9)
    steps = steps.nan_to_num(0).clamp(-TABLE_STRIDE, TABLE_STRIDE).round().long()
    return (rows + steps).clamp(0, TABLE_EDGE_COUNT)


def build_stroke_outline(line: ComplexArray, radii: FloatArray) -> ComplexArray:
    """Return the counter-clockwise outline, with round ends, around a complex centre line."""
    normals = -1j * radii * np.exp(1j * np.angle(np.gradient(line)))
    cap = np.exp(1j * np.pi * np.arange(1, CAP_EDGE_COUNT) / CAP_EDGE_COUNT)
    end_cap, start_cap = line[-1] + normals[-1] * cap, line[0] - normals[0] * cap
    return np.concatenate([line + normals, end_cap, (line - normals)[::-1], start_cap])
