"""The RRAE paper's two reconstruction errors, for images from 0 to 1.

NMS is 100 (1 - MS-SSIM), and L1 the mean absolute error of the pixels.
"""

import numpy as np
import torch
from pytorch_msssim import ms_ssim
from torch import Tensor

from shapeopt.arrays import FloatArray

MIN_NMS_SIZE = 161  # MS-SSIM halves an image four times, and needs 11 pixels after that.


def compute_mean_nms_tensor(reconstructions: Tensor, originals: Tensor) -> Tensor:
    """Return the differentiable mean NMS of (n, size, size) images.

    They are passed as the channels of one image, since depthwise convolutions are far faster.
    """
    layout = torch.channels_last if originals.is_cpu else torch.contiguous_format
    first, second = (x[None].contiguous(memory_format=layout) for x in (reconstructions, originals))
    similarity: Tensor = ms_ssim(first, second, data_range=1.0)
    return 100 * (1 - similarity)


def compute_mean_nms(
    originals: FloatArray, reconstructions: FloatArray, device: torch.device | None = None
) -> float:
    """Return the mean NMS of (n, size, size) images, or NaN if they are too small for it."""
    if originals.shape[1] < MIN_NMS_SIZE:
        return np.nan
    first, second = (
        torch.tensor(images, dtype=torch.float32, device=device)
        for images in (reconstructions, originals)
    )
    return float(compute_mean_nms_tensor(first, second))


def compute_image_errors(
    originals: FloatArray, reconstructions: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the (n,) NMS and L1 of (n, size, size) images. NMS is NaN for small images."""
    pairs = zip(originals, reconstructions, strict=True)
    nms = np.array([compute_mean_nms(first[None], second[None]) for first, second in pairs])
    return nms, np.abs(originals - reconstructions).mean(axis=(1, 2))
