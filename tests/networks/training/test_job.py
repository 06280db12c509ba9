import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely

from shapeopt.dataset.build import write_dataset
from shapeopt.errors import InputError, RunError
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.networks.serialization import read_model
from shapeopt.networks.training import job, train_encoder

QUICK_OPTIONS = {"model": "vae", "T": 1, "epochs": 6, "batch": 64, "test_images": 1}


def raise_interrupt(fraction, detail):
    if fraction > 0.4:
        raise KeyboardInterrupt


@pytest.fixture
def frequent_checkpoints(monkeypatch, no_picture):
    monkeypatch.setattr(job, "CHECKPOINT_INTERVAL_SECONDS", 0)


def test_thick_shapes_with_holes_are_learned_from_few_images(trained):
    assert trained.test.same_topology == 1 and trained.test.outline_p95 < 0.4
    assert trained.test.l1 < 0.01 and trained.test.nms is None
    names = sorted(path.name for path in trained.path.parent.iterdir())
    assert names == ["plates-training.png", "plates.h5", "plates.safetensors"]
    assert len(repr(trained)) < 80 + len(str(trained.path))


@pytest.mark.parametrize("model", ["field", "vae"])
def test_interrupted_training_ends_with_the_same_weights(
    small_plates, tmp_path, frequent_checkpoints, model
):
    options = QUICK_OPTIONS | {"model": model, "T": 2, "device": "cpu", "epochs": 10}
    options["epochs"] *= 4 if model == "field" else 1  # Fewer steps end in a blank model.
    uninterrupted = train_encoder(small_plates, tmp_path / "whole.safetensors", **options)
    output = tmp_path / "resumed.safetensors"
    with pytest.raises(KeyboardInterrupt):
        train_encoder(small_plates, output, **options, progress=raise_interrupt)
    with pytest.raises(InputError, match="unfinished training with seed = 0"):
        train_encoder(small_plates, output, **options, seed=1)
    assert train_encoder(small_plates, output, **options).resumed
    expected, actual = read_model(uninterrupted.path)[1], read_model(output)[1]
    assert all(np.array_equal(expected[name], actual[name]) for name in expected)


def test_forced_training_keeps_the_old_model_until_it_has_resumed_and_finished(
    small_plates, trained, tmp_path, frequent_checkpoints
):
    output, options = Path(shutil.copy(trained.path, tmp_path)), QUICK_OPTIONS | {"force": True}
    for seed in (1, 0):  # The second call discards the checkpoint of the first.
        with pytest.raises(KeyboardInterrupt):
            train_encoder(small_plates, output, **options, seed=seed, progress=raise_interrupt)
        assert output.read_bytes() == trained.path.read_bytes()
    assert train_encoder(small_plates, output, **options).resumed
    assert read_model(output)[0].config.model == "vae"


@pytest.mark.parametrize("force", [False, True])
def test_second_training_to_the_same_output_is_refused(small_plates, tmp_path, no_picture, force):
    output, refusals = tmp_path / "encoder.safetensors", []

    def start_second_training(fraction, detail):
        if not refusals:
            with pytest.raises(InputError, match="another training is writing") as refusal:
                train_encoder(small_plates, output, **QUICK_OPTIONS, latent=2, force=force)
            refusals.append(refusal)

    train_encoder(small_plates, output, **QUICK_OPTIONS, latent=4, progress=start_second_training)
    assert refusals and read_model(output)[0].config.latent == 4


def test_file_that_appears_during_training_is_kept(small_plates, tmp_path, no_picture):
    output = tmp_path / "encoder.safetensors"
    with pytest.raises(InputError, match="exists"):
        train_encoder(
            small_plates, output, **QUICK_OPTIONS, progress=lambda *_: output.write_text("mine")
        )
    assert output.read_text() == "mine"
    assert train_encoder(small_plates, output, **QUICK_OPTIONS, force=True).resumed


@pytest.mark.parametrize(
    "name", ["encoder.safetensors", "encoder-training.png", "encoder.checkpoint.safetensors"]
)
def test_existing_files_are_not_replaced_without_force(cli, small_plates, name):
    Path(name).write_text("mine")
    assert cli("train-encoder", "--data", small_plates.path, "--latent", 2).is_input_error(name)
    assert Path(name).read_text() == "mine"


def test_dataset_is_not_replaced_even_with_force(cli, small_plates):
    shutil.copy(small_plates.path, "data.safetensors")
    arguments = ("--data", "data.safetensors", "-o", "data.safetensors", "--force")
    assert cli("train-encoder", *arguments).is_input_error("input")


@pytest.mark.parametrize("options", [["pixel"], ["pixel", "--norm", "group"], ["vae"], ["cvae"]])
def test_every_pixel_model_learns(cli, small_plates, no_picture, options):
    arguments = ["--data", small_plates.path, "--T", 2, "--epochs", 8, "--json"]
    assert cli("train-encoder", *arguments, "--model", *options).json["test"]["images"] == 14
    curve = read_model(Path("encoder.safetensors"))[0].training["curve"]
    assert curve[len(curve) // 2 - 2][2] < 0.9 * curve[0][2]  # The loss changes after a warm-up.


@pytest.fixture(scope="module")
def dots(tmp_path_factory):
    """Images in which every pixel is mostly empty, so that a blank is the best constant guess."""
    frame = Frame(0, 64, 4, 16)
    return write_dataset(
        tmp_path_factory.mktemp("dots") / "dots.h5",
        frame,
        np.random.default_rng(0).uniform(12, 52, (300, 2)),
        lambda centre: rasterise(Shape.of(shapely.Point(centre).buffer(10)), frame),
    )


def test_sparse_images_do_not_collapse_to_a_blank(dots, tmp_path, no_picture):
    result = train_encoder(dots, tmp_path / "m.safetensors", model="pixel", T=1, epochs=40, batch=8)
    assert result.test.l1 < 0.8 * dots[dots.test].mean() / 255


def test_blank_reconstructions_are_a_failure_and_leave_no_model(dots, tmp_path):
    with pytest.raises(RunError, match="100% of the test images come back blank"):
        train_encoder(dots, tmp_path / "m.safetensors", model="vae", epochs=5)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (["--T", 0], "--T"),
        (["--latent", 5000], "--latent"),
        (["--minutes", "nan"], "--minutes"),
        (["--epochs", 0], "--epochs"),
        (["--model", "feild"], "did you mean 'field'"),
        (["--model", "absent.py:make"], "absent.py"),
        (["--norm", "group"], "no option --norm"),
        (["--model", "pixel", "--loss", "nms"], "161 pixels"),
        (["--model", "strokes", "--symmetry", 5], "5-fold"),
        (["--model", "strokes", "--symmetry", 3, "--max-symmetry", 2], "--max-symmetry"),
        (["--data", "absent.h5"], "absent.h5"),
        (["-o", "model.pt"], ".safetensors"),
    ],
)
def test_invalid_options_are_refused_and_leave_nothing(
    cli, small_plates, tmp_path, options, expected_text
):
    assert cli("train-encoder", "--data", small_plates.path, *options).is_input_error(expected_text)
    assert not list(tmp_path.iterdir())


def test_validation_images_come_from_the_training_split(plates):
    learned, validated = job.split_training_indices(plates, seed=3)
    assert sorted([*learned, *validated]) == plates.train.tolist()
