"""`compare search`: its summary, its choice of shapes, and its output files."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from shapeopt.api.compare_searches import compare_searches
from shapeopt.compare.search import TABLE_HEADER, Trace, summarise_traces
from shapeopt.errors import InputError
from shapeopt.study.journal import read_journal

MODEL = Path(__file__).parents[1] / "formats" / "model-1.safetensors"
STUDY = {
    "shapes": {"family": "hollow-beam"},
    "evaluator": {"name": "section"},
    "objectives": {"maximize": "ixx_per_area"},
}
SMALL = {"seeds": 1, "solves": 8, "workers": 1}
FIRST_LINE_COLOUR, SECOND_LINE_COLOUR = (31, 119, 180), (255, 127, 14)


def test_summary_gives_cost_relative_to_first_search():
    cost = np.arange(1.0, 101.0)
    traces = {
        "fast": [Trace(cost, 4 * cost, 1.0)],
        "slow": [Trace(cost, cost, 0.5), Trace(cost, cost, 0.5), Trace(cost, 9 * cost, 0.5)],
        "infeasible": [Trace(cost, np.full(100, -np.inf), 0.0)],
    }
    fast, slow, infeasible = summarise_traces(traces, sign=1)
    assert (fast.final, slow.final, slow.best, infeasible.final) == (400, 100, 900, None)
    assert slow.relative_cost == pytest.approx(0.25)
    assert ",".join(slow.to_json()).encode() == TABLE_HEADER


def test_comparison_uses_study_shapes_and_replaces_table_without_manifest(tmp_path):
    (tmp_path / "search.csv").write_bytes(TABLE_HEADER + b"\r\nold\r\n")
    (tmp_path / "search.png").write_text("old")
    summaries = compare_searches(tmp_path, STUDY, searches=["parametric", "random"], **SMALL)
    assert [summary.search for summary in summaries] == ["parametric", "random"]
    assert all(1000 < summary.final < 10_000 for summary in summaries)  # In mm^2, as for beams.
    assert "old" not in (tmp_path / "search.csv").read_text()
    pixels = np.asarray(Image.open(tmp_path / "search.png").convert("RGB"))
    plot_area = pixels[:, : pixels.shape[1] * 3 // 4]  # Without the legend.
    for colour in (FIRST_LINE_COLOUR, SECOND_LINE_COLOUR):
        assert (plot_area == colour).all(axis=-1).sum() > 100


def test_searches_without_encoder_ignore_the_encoder_that_the_study_names(tmp_path):
    shutil.copy(MODEL, tmp_path)
    study = tmp_path / "study.toml"
    study.write_text(
        f'[encoding]\nencoder = "{MODEL.name}"\n[evaluator]\nname = "section"\n'
        '[objectives]\nmaximize = "area"\n'
    )
    compare_searches(tmp_path, study, searches=["random"], rivals_family="i-beam", **SMALL)
    with read_journal(tmp_path / "random-0") as journal:
        assert journal.get_identity()["encoder"].startswith("parametric i-beam")


@pytest.mark.parametrize("name", ["search.csv", "search.png"])
def test_foreign_output_is_refused_before_any_run(tmp_path, name):
    (tmp_path / name).write_text("user data")
    with pytest.raises(InputError, match=name):
        compare_searches(tmp_path, STUDY, searches=["random"], **SMALL)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "user data"}


def test_search_without_its_input_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs `vsvae`"):
        compare_searches(tmp_path, STUDY, searches=["vsvae"], **SMALL)
