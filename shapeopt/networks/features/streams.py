"""The geometric streams of the vertical-stream VAE, which its paper names but does not define.

Translating, scaling, rotating or deforming a drawing changes one stream each (the paper's
Figure 4), and together they determine the drawing. Drawings are (n, segments, 4) tensors of
(x0, y0, x1, y1).
"""

from typing import NamedTuple

import torch
from torch import Tensor

EPSILON = 1e-9


class Streams(NamedTuple):
    """The four streams of a batch of drawings.

    Attributes:
        translation: (n, 2) centroid of the end points.
        scale: (n, 1) root-mean-square distance of the end points from the centroid.
        rotation: (n, 2) unit vector from the earlier end points to the later ones.
        deformation: (n, segments, 5) midpoint, length and unit direction of each segment, after
            the other three transformations are inverted.
    """

    translation: Tensor
    scale: Tensor
    rotation: Tensor
    deformation: Tensor

    def to_features(self) -> Tensor:
        """Return the streams as one row per drawing."""
        return torch.cat([stream.flatten(1) for stream in self], 1)


def compute_streams(segments: Tensor) -> Streams:
    """Return the streams of (n, segments, 4) drawings."""
    points = torch.view_as_complex(segments.reshape(len(segments), -1, 2).contiguous())
    centre = points.mean(1, keepdim=True)
    points = points - centre
    scale = points.abs().square().mean(1, keepdim=True).sqrt()
    ramp = torch.linspace(-1, 1, points.shape[1], device=points.device)
    heading = _normalise_vectors((points * ramp).sum(1, keepdim=True))
    starts, ends = (points / heading / (scale + EPSILON)).view(len(points), -1, 2).unbind(2)
    midpoints = torch.view_as_real((starts + ends) / 2)
    directions = torch.view_as_real(_normalise_vectors(ends - starts))
    deformation = torch.cat([midpoints, (ends - starts).abs()[..., None], directions], 2)
    translation, rotation = map(torch.view_as_real, (centre[:, 0], heading[:, 0]))
    return Streams(translation, scale, rotation, deformation)


def invert_streams(streams: Streams) -> Tensor:
    """Return the (n, segments, 4) drawings that have these streams."""
    x, y, length, cosine, sine = streams.deformation.unbind(2)
    midpoints, half_vectors = torch.complex(x, y), torch.complex(cosine, sine) * length / 2
    centre, heading = (
        torch.complex(*v.T)[:, None] for v in (streams.translation, streams.rotation)
    )
    ends = [centre + heading * streams.scale * (midpoints + s * half_vectors) for s in (-1, 1)]
    return torch.cat([torch.view_as_real(end) for end in ends], 2)


def scale_segments(segments: Tensor, ratio: Tensor | float) -> Tensor:
    """Return (..., 4) segments, each scaled by `ratio` about its midpoint."""
    midpoints = (segments + segments.roll(2, -1)) / 2
    return midpoints + (segments - midpoints) * ratio


def _normalise_vectors(vectors: Tensor) -> Tensor:
    return torch.sgn(vectors + EPSILON)
