from pathlib import Path

import numpy as np
import pytest

import shapeopt
from shapeopt.compare import codecs
from shapeopt.compare.compression import RateCurve, RatePoint
from shapeopt.compare.compression_figure import draw_comparison


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("compression") / "beams.h5"
    return shapeopt.generate_dataset(path, family="i-beam", count=21, size=48)


@pytest.fixture
def encoder_path():
    return Path(__file__).parents[1] / "formats/models/field.safetensors"


@pytest.mark.parametrize(
    "codec",
    [
        codecs.iterate_dct_codings,
        codecs.iterate_jpeg_codings,
        codecs.iterate_jpeg_2000_codings,
        lambda images: codecs.iterate_pca_codings(images, images),
    ],
)
def test_longest_code_is_nearly_lossless_and_the_shortest_is_not(dataset, codec):
    images = dataset[:6]
    shortest, *_, longest = codec(images)
    errors = [np.abs(coding.images - images / 255).mean() for coding in (shortest, longest)]
    assert shortest.size < longest.size and errors[0] > 0.005 > errors[1]


def test_tracing_halves_the_error_of_a_truncated_dct(dataset):
    images = dataset[:3]
    coding = list(codecs.iterate_dct_codings(images))[-4]
    traced = codecs.trace_coding(coding, images)
    plain_error, traced_error = (np.abs(c.images - images / 255).mean() for c in (coding, traced))
    assert traced.size == coding.size + 4 and traced_error < 0.5 * plain_error


def test_matching_size_is_interpolated_and_never_extrapolated():
    curve = RateCurve("m", [RatePoint(size, 1 / size, 0, 0, None) for size in (10, 1000)])
    assert curve.find_matching_size("l1", 0.01) == pytest.approx(100)
    assert curve.find_matching_size("l1", 0.5) == pytest.approx(10)
    assert curve.find_matching_size("l1", 1e-4) is None


def test_every_baseline_has_a_traced_row_and_curve(dataset, encoder_path):
    comparison = shapeopt.compare_compression(dataset, shapeopt.load_encoder(encoder_path), 2)
    baselines = ["2D-DCT", "JPEG", "JPEG 2000", "PCA"]
    names = ["RRAE (field)", *baselines, *(f"{name}, traced" for name in baselines)]
    assert [row["method"] for row in comparison.rows()] == names
    lines = draw_comparison(comparison).subfigs[1].axes[0].lines
    assert [line.get_label() for line in lines[:-1]] == names
    assert lines[-2].get_ydata().tolist() == [point.l1 for point in comparison.codecs[-1].points]


def test_existing_table_is_not_replaced_without_force(cli, dataset, encoder_path):
    Path("compression.csv").write_text("mine")
    arguments = ("compare", "compression", "--data", dataset.path, "--encoder", encoder_path)
    assert cli(*arguments).is_input_error("compression.csv", "--force")
    assert Path("compression.csv").read_text() == "mine"
