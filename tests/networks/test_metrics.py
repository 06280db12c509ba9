import numpy as np
import pytest
import torch
from pytorch_msssim import ms_ssim

from shapeopt.networks.metrics import compute_image_errors, compute_mean_nms


def test_nms_takes_images_from_zero_to_one_and_its_mean_matches_a_plain_batch():
    images = np.zeros((3, 176, 176), np.float32)
    images[:, 40:140, 80:90] = 1
    outputs = np.stack([images[0], np.roll(images[0], 1, 1), 0 * images[0]])
    nms, l1 = compute_image_errors(images, outputs)
    assert nms[0] == pytest.approx(0, abs=1e-3) and 0.1 < nms[1] < 10 < nms[2]
    assert l1 * 176**2 == pytest.approx([0, 200, 1000])
    similarity = ms_ssim(torch.tensor(outputs[:, None]), torch.tensor(images[:, None]), 1.0)
    assert compute_mean_nms(images, outputs) == pytest.approx(
        100 * (1 - float(similarity)), rel=1e-3
    )
