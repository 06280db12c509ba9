"""Datasets and models of format 1, which every later release must open. Never rewrite them."""

import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from shapeopt.dataset.format import Dataset
from shapeopt.encodings.latent import LatentEncoding


@pytest.fixture(autouse=True)
def copy_files(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_dataset_is_read_and_later_format_is_refused(cli):
    dataset = Dataset("dataset-1.h5")
    assert dataset.read_images(range(8)).sum() == 51948
    assert dataset.parameters.shape == (8, 4) and len(dataset.test) == 1

    with h5py.File("dataset-1.h5", "r+") as file:
        file.attrs["format_version"] = 99
    assert cli("inspect", "dataset-1.h5").is_input_error("dataset-1.h5", "version 99")


def test_dataset_needs_no_file_lock_and_can_be_sent_to_worker():
    fcntl = pytest.importorskip("fcntl")
    with Path("dataset-1.h5").open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        sent = pickle.loads(pickle.dumps(Dataset("dataset-1.h5")))
        assert sent.read_images(range(8)).sum() == 51948


def test_model_is_read_and_later_format_is_refused(cli):
    encoding = LatentEncoding.load("model-1.safetensors")
    images = Dataset("dataset-1.h5").read_images(range(8))
    released_code = np.array([[-1.329, -0.456]])  # What release 0.1.0 encoded the first image to.
    codes = np.vstack([released_code, encoding.model.encode(images[:1])])
    squared_errors = ((encoding.model.render_images(codes) - images[0] / 255) ** 2).mean((1, 2))
    assert squared_errors[1] <= 1.01 * squared_errors[0]
    reconstructions = encoding.model.render_images(encoding.model.encode(images))
    assert reconstructions.max() == pytest.approx(0.29, abs=0.03)

    with safe_open("model-1.safetensors", "numpy") as file:
        metadata = {**file.metadata(), "format_version": "99"}
    save_file(load_file("model-1.safetensors"), "later.safetensors", metadata)
    assert cli("inspect", "later.safetensors").is_input_error("later.safetensors", "version 99")
