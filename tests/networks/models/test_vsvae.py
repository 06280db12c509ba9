"""The vertical-stream VAE, through the commands."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shapeopt
from shapeopt.problems.registry import get_shipped_encoder


@pytest.fixture(scope="module")
def beams(tmp_path_factory):
    path = tmp_path_factory.mktemp("vsvae") / "beams.h5"
    return shapeopt.generate_dataset(path, family="hollow-beam", count=210, size=96)


@pytest.fixture(scope="module")
def vsvae(beams):
    options = {"model": "vsvae", "segments": 32, "width": 8, "epochs": 60}
    return shapeopt.train_encoder(beams, beams.path.with_name("v.safetensors"), **options)


def test_outlines_with_holes_are_learned_and_the_prior_decodes_to_valid_shapes(vsvae):
    assert vsvae.test.outline_mean < 1 and vsvae.test.same_topology > 0.8
    shapes = shapeopt.load_encoder(vsvae).decode(np.random.default_rng(0).normal(size=(20, 5)))
    assert all(shape.polygons.is_valid and shape.area > 0 for shape in shapes)


def test_reconstruct_recovers_shortened_segments(beams, vsvae, cli):
    Image.fromarray(beams[beams.test[0]]).save("a.png")
    command = ("reconstruct", "a.png", "--shrink", 0.3, "-o", "out", "--encoder")
    assert cli(*command, get_shipped_encoder()).is_input_error("is no vsvae")
    [result] = cli(*command, vsvae.path, "--json").json
    assert result["segment_error"] < 3 and result["l1"] < 0.05  # Each end was moved by 5 pixels.
    # Inside the frames of its three panels, the middle one has much less ink.
    picture = np.asarray(Image.open("out/a.segments.png").convert("L"))[60:-30]
    panels = np.array_split(255.0 - picture, 3, axis=1)
    complete, shortened, recovered = (panel[:, 25:-25].sum() for panel in panels)
    assert shortened < 0.6 * complete and recovered == pytest.approx(complete, rel=0.2)


def test_vsvae_drives_a_search_and_has_a_row_in_both_comparisons(beams, vsvae, cli):
    Path("s.py").write_text("def score(shape):\n    return {'size': shape.area}")
    Path("s.toml").write_text('[evaluator]\nname = "s.py:score"\n[objectives]\nmaximize = "size"')
    search = ("evolve", "s.toml", "--encoding", "vsvae", "--generations", 2, "--workers", 1)
    assert cli(*search).is_input_error("generate-dataset")
    assert cli(*search, "--encoder", get_shipped_encoder()).is_input_error("vsvae")
    assert cli(*search, "--encoder", vsvae.path, "--json").json["best"]["metrics"]["size"] > 0
    benchmark = ("compare", "search", "s.toml", "--search", "vsvae", "--seeds", 1, "--solves", 12)
    assert cli(*benchmark).is_input_error("--vsvae")
    assert cli(*benchmark, "--vsvae", vsvae.path, "--json").json[0]["final"] > 0
    assert shapeopt.compare_compression(beams, vsvae, 1).rows()[0]["method"] == "VSVAE (v)"


def test_plain_vae_trains_on_detected_segments_and_has_a_manifold(beams, cli, no_picture):
    data = ("--data", beams.path, "--epochs", 2, "--width", 8)
    assert cli("train-encoder", *data, "--segments", 9).is_input_error("no option --segments")
    assert cli("train-encoder", *data, "--model", "segment-vae", "--source", "lsd").status == 0
    document = cli("inspect", "encoder.safetensors", "--picture", "manifold.png", "--json").json
    assert (document["model"], document["T"]) == ("segment-vae", 1)
    picture = np.asarray(Image.open("manifold.png").convert("L"))
    rows = np.array_split(picture[len(picture) // 20 :], 10)
    assert all(cell.min() < 100 for row in rows for cell in np.array_split(row, 10, axis=1))
