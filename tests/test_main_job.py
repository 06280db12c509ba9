"""The three default commands, chained in an empty directory at small size with the flow solver."""

import json
from pathlib import Path

import pandas
import pytest

import shapeopt
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import FlowEvaluator

DRAFT_ONLY = '[search]\nfidelities = ["draft"]\n'
SHORT_SEARCH = ("evolve", "study.toml", "--generations", 2, "--population", 3, "--workers", 1)


def test_default_commands_produce_reproducible_score(cli):
    assert cli("generate-dataset", "--count", 280, "--size", 256).status == 0
    assert cli("train-encoder", "--T", 3, "--epochs", 40).status == 0
    Path("study.toml").write_text(DRAFT_ONLY)
    run = cli(*SHORT_SEARCH)
    assert run.status == 0, run.err
    assert "encoder.safetensors" in run.err
    assert "--family mixed" in run.out
    result = json.loads(Path("run/result.json").read_text())
    repeated = FlowEvaluator().evaluate(shapeopt.read_shape("run/best.wkt"), "draft")
    assert repeated.metrics["cp"] == pytest.approx(result["best"]["metrics"]["cp"], abs=1e-9)
    assert result["baseline"]["metrics"]["cp"] == pytest.approx(0.238, abs=0.025)

    codecs = ["2D-DCT", "JPEG", "JPEG 2000", "PCA"]
    rows = cli("compare", "compression", "--count", 2, "--json").json
    assert [row["method"] for row in rows[1:]] == codecs + [f"{name}, traced" for name in codecs]
    assert rows[0]["bytes"] == 20
    assert Path("compression.png").is_file()
    assert cli("compare", "compression").is_input_error("exists")


def test_search_with_shipped_model_improves_on_its_first_generation(cli):
    Path("study.toml").write_text(DRAFT_ONLY)
    shapeopt.write_shape(sandia_rotor(overlap=0.4, arc=120), "start.wkt")
    run = cli(
        *SHORT_SEARCH, "--start", "start.wkt", "--generations", 6, "--population", 4, "--json"
    )
    assert "shipped" in run.err
    history = pandas.read_csv("run/history.csv").dropna(subset="gene_0")
    initial_cp = history[history.generation == history.generation.min()].cp.max()
    assert run.json["best"]["metrics"]["cp"] > initial_cp + 0.005


def test_symmetry_that_shipped_model_cannot_draw_is_rejected(cli):
    Path("study.toml").write_text("[geometry]\nsymmetry = 4")
    assert cli(*SHORT_SEARCH).is_input_error("symmetry=4", "2-fold or 3-fold")


@pytest.mark.parametrize("content", [None, b"", b"\x89HDF\r\n", b"POLYGON ((0 0, 1 0, 1 1, 0 0))"])
@pytest.mark.parametrize(
    "arguments",
    [
        ("train-encoder", "--data", "bad"),
        ("evolve", "--encoder", "bad"),
        ("compare", "compression", "--data", "bad"),
        ("evaluate", "bad"),
        ("report", "bad"),
    ],
)
def test_invalid_input_file_gives_one_error_line(cli, arguments, content):
    if content is not None:
        Path("bad").write_bytes(content)
    result = cli(*arguments)
    assert result.is_input_error("bad")
    assert len(result.err.splitlines()) == 1
