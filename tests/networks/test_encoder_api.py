"""`load_encoder` and `reconstruct`, with a model of plates."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import shapeopt
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.raster import rasterise
from shapeopt.protocols import InvertibleEncoding


@pytest.fixture(scope="module")
def encoder(trained):
    return shapeopt.load_encoder(trained)


def test_new_shape_is_reconstructed_at_its_true_size_and_position(encoder, build_plate):
    shape = build_plate(21.3, 5.5)
    assert isinstance(encoder, InvertibleEncoding) and len(repr(encoder)) < 80
    assert encoder.examples.shape == (77, 3) and encoder.attributes["family"] == "plate"
    [decoded] = encoder.decode(encoder.encode([shape.in_units("m")]))
    assert decoded.units == "mm" and compute_deviation(decoded, shape) < 0.7


def test_images_on_either_scale_give_the_genome_of_their_shape(encoder, build_plate):
    shape = build_plate(18, 6)
    image, expected = rasterise(shape, encoder.frame), encoder.encode(shape)
    for value in (image, image / 255, image.astype(float), image[None], torch.tensor(image / 255)):
        assert np.array_equal(encoder.encode(value), expected)
    mask = image > 127
    assert np.array_equal(encoder.encode([mask]), encoder.encode([mask.astype(np.uint8)]))
    assert encoder.encode(mask) == pytest.approx(expected, abs=0.3)
    assert np.abs(encoder.reconstruct(shape)[0] - image / 255).mean() < 0.01


@pytest.mark.parametrize(
    ("transform", "expected_text"),
    [
        (lambda image: image[:32], r"shape \(64, 64\), not \(32, 64\)"),
        (lambda image: 0 * image, "blank"),
        (lambda image: image / 1000, "blank"),
        (lambda image: image // 4, "not 0 to 63"),
        (lambda image: image / 127.5 - 1, "not -1 to 1"),
        (lambda image: image * np.nan, "nan"),
        (lambda image: 255 - image, "invert"),
        (lambda image: "part.dxf", "not str"),
    ],
)
def test_unusable_images_are_refused(encoder, plates, transform, expected_text):
    with pytest.raises(shapeopt.InputError, match=expected_text):
        encoder.encode(transform(plates[0]))


def test_shape_outside_the_frame_and_unusable_genomes_are_refused(encoder, build_plate):
    with pytest.raises(shapeopt.InputError, match="covers no pixel"):
        encoder.encode(build_plate(18, 6).translated(500, 0))
    for genomes in (np.zeros((2, 4)), [0, np.nan, 0], [[0, 0, 0], [0]]):
        with pytest.raises(shapeopt.InputError, match="`genomes`"):
            encoder.decode(genomes)


def test_decoding_depends_on_neither_batch_nor_threads(encoder):
    thread_count = torch.get_num_threads()
    together = [shape.digest for shape in encoder.decode(encoder.examples[:5])]
    torch.set_num_threads(3)
    separate = [encoder.decode(genome)[0].digest for genome in encoder.examples[:5]]
    assert torch.get_num_threads() == 3
    torch.set_num_threads(thread_count)
    assert separate == together and len(set(separate)) == 5


def test_image_negative_drawing_and_shape_give_one_code(cli, trained, encoder, build_plate):
    shape = build_plate(18, 6)
    image, expected = rasterise(shape, encoder.frame), encoder.encode(shape)[0]
    Image.fromarray(image).save("light.png")
    Image.fromarray(255 - image).convert("RGB").resize((128, 128), 0).save("dark.png")
    Image.fromarray(image // 2).save("dim[1].png")
    shapeopt.write_shape(shape.in_units("m"), "drawn.dxf")
    files, options = (
        ("light.png", "dark.png", "dim[1].png", "drawn.dxf"),
        ("--encoder", trained.path),
    )
    for result in cli("reconstruct", *files, *options, "-o", "out", "--json").json:
        assert result["z"] == pytest.approx(expected, abs=0.05)
        assert np.abs(np.asarray(Image.open(result["image"]), float) - image).mean() < 2.5
    assert cli("reconstruct", "dim[1].png", *options, "-o", "out").is_input_error("--force")
    [result] = shapeopt.reconstruct_files(shape, encoder, "out")
    assert result.z == pytest.approx(expected) and Path(result.image).name == "shape-1.png"


def test_reconstruct_replaces_only_files_that_it_wrote(cli, trained, plates, build_plate):
    Image.fromarray(plates[0]).save("a.png")
    options = ("--encoder", trained.path, "--force", "-o")
    assert cli("reconstruct", "a.png", "A.dxf", *options, "out").is_input_error("both")
    assert cli("reconstruct", "a.png", *options, ".").is_input_error("input")
    shapeopt.write_shape(build_plate(18, 6).translated(500, 0), "far.dxf")
    assert cli("reconstruct", "a.png", "far.dxf", *options, "out").is_input_error("outside")
    assert not Path("out").exists()
    assert [cli("reconstruct", "a.png", *options, "out").status for _ in range(2)] == [0, 0]
    Path("out/a.png").write_text("mine")
    assert cli("reconstruct", "a.png", *options, "out").is_input_error("will not be replaced")
