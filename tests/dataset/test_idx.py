import gzip

import numpy as np
import pytest

from shapeopt.dataset.mnist import find_idx_image_files, write_idx_dataset
from shapeopt.errors import InputError


def encode_idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


@pytest.fixture
def images(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (12, 16, 16), np.uint8)
    labels = np.arange(12, dtype=np.uint8)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(encode_idx(images[:9])))
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(encode_idx(labels[:9])))
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(encode_idx(images[9:]))
    (tmp_path / "t10k-labels.idx1-ubyte").write_bytes(encode_idx(labels[9:]))
    return images


def test_images_labels_and_the_published_split_are_kept(images, tmp_path):
    dataset = write_idx_dataset(tmp_path / "d.h5", find_idx_image_files([tmp_path]))
    assert (dataset.read_images(range(12)) == images).all()
    assert dataset.labels.tolist() == list(range(12))
    assert dataset.test.tolist() == [9, 10, 11]


def test_images_are_upscaled_then_binarised(images, tmp_path):
    dataset = write_idx_dataset(
        tmp_path / "d.h5", find_idx_image_files([tmp_path]), size=48, binarise=True
    )
    large = dataset.read_images([4])[0]
    assert np.unique(large).tolist() == [0, 255]
    assert ((large[1::3, 1::3] == 255) == (images[4] > 127.5)).all()


@pytest.mark.parametrize("name", ["train-images-idx3-ubyte.gz", "t10k-labels.idx1-ubyte"])
def test_truncated_file_error_names_file(images, tmp_path, name):
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 9 // 10])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        write_idx_dataset(tmp_path / "d.h5", find_idx_image_files([tmp_path]))
