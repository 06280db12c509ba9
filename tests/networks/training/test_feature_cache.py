import numpy as np
import pytest
import torch

from shapeopt.dataset.format import Dataset
from shapeopt.networks.features.pixels import build_pixel_record
from shapeopt.networks.training import feature_cache


@pytest.mark.parametrize("max_file_record_bytes", [0, 10**6], ids=["memory", "file"])
def test_batches_come_from_the_cache_and_not_the_dataset(
    plates, monkeypatch, max_file_record_bytes
):
    monkeypatch.setattr(feature_cache, "MAX_FILE_RECORD_BYTES", max_file_record_bytes)
    indices, rows = np.arange(10, 30), np.array([7, 0, 19])
    expected = plates[indices[rows]].reshape(3, -1)
    cache = feature_cache.FeatureCache(build_pixel_record, plates, indices, torch.device("cpu"))
    with cache.fill_cache(lambda *_: None):
        monkeypatch.delattr(Dataset, "_open_file")
        assert np.array_equal(cache[rows][:, :-1], expected)
