"""The contract of an `Autoencoder`. Only running it imports torch."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pytest
import shapely

from shapeopt.arrays import UInt8Array
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape

if TYPE_CHECKING:
    from shapeopt.networks.model import Model

IMAGE_COUNT = 3


class AutoencoderContract:
    """Tests an untrained network with two trials.

    Define the fixture `network`: a registered name, `file.py:name`, or a class or other factory.

    Attributes:
        image_size: Side of the test images, in pixels.
        latent: Length of the code.
    """

    image_size = 64
    latent = 4

    @pytest.fixture
    def frame(self) -> Frame:
        """The frame of the test images."""
        return Frame.around((-1, -1, 1, 1), self.image_size, "m")

    @pytest.fixture
    def images(self, frame: Frame) -> UInt8Array:
        """(3, size, size) images of bent walls."""
        heights = np.linspace(0.2, 0.7, IMAGE_COUNT)
        lines = (shapely.LineString([(-0.8, -0.3), (0, y), (0.8, -0.3)]) for y in heights)
        return np.array([rasterise(Shape.of(line.buffer(0.08)), frame) for line in lines])

    @pytest.fixture
    def model(self, network: Any, frame: Frame, images: UInt8Array) -> Model:
        """The network with seeded weights, calibrated on `images`."""
        import torch

        from shapeopt.networks.config import ModelConfig
        from shapeopt.networks.model import Model
        from shapeopt.networks.registry import find_network
        from shapeopt.networks.serialization import Header

        name, factory = find_network(network)
        config = ModelConfig(model=name, T=2, latent=self.latent)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = Model(Header(config=config, frame=frame, class_count=IMAGE_COUNT), factory)
        model.network.calibrate_statistics(model.prepare_records(images, np.arange(IMAGE_COUNT)))
        return model

    def test_objective_has_finite_gradients(self, model: Model, images: UInt8Array) -> None:
        """A training step has one loss and one code per image, and reaches the parameters."""
        network = model.network.train()
        records = model.prepare_records(images, np.arange(IMAGE_COUNT))
        batch = network.build_batch(records, np.random.default_rng(0))
        trials = network.run_trials(batch)
        assert trials[-1][1].shape == (IMAGE_COUNT, self.latent)
        losses = network.compute_losses(trials[-1], batch)
        assert losses.shape == (IMAGE_COUNT,) and losses.isfinite().all()
        network.compute_objective(losses, trials, batch).backward()
        gradients = [weight.grad for weight in network.parameters() if weight.grad is not None]
        assert all(gradient.isfinite().all() for gradient in gradients)
        assert any(gradient.any() for gradient in gradients)

    def test_codes_are_deterministic_and_independent_of_the_batch(
        self, model: Model, images: UInt8Array
    ) -> None:
        """Outside training, a code depends only on its own image."""
        labels = np.arange(IMAGE_COUNT)
        batch_codes = model.run_trials(images, labels)[-1][1]
        single_code = model.run_trials(images[:1], labels[:1])[-1][1]
        np.testing.assert_allclose(batch_codes[:1], single_code, rtol=1e-3, atol=1e-4)

    def test_codes_decode_to_images_and_shapes(self, model: Model) -> None:
        """Any code gives an image from 0 to 1, a valid or empty shape, and finite descriptors."""
        if model.network.needs_labels:
            pytest.skip("the network decodes only with a label")
        codes = np.random.default_rng(0).standard_normal((2, self.latent))
        rendered = model.render_images(codes)
        assert rendered.shape == (2, self.image_size, self.image_size)
        assert 0 <= rendered.min() <= rendered.max() <= 1
        assert all(shape.polygons.is_valid and shape.units == "m" for shape in model.decode(codes))
        descriptors = model.compute_descriptors(codes)
        assert len(descriptors) == 2 and np.isfinite(descriptors).all()

    def test_saved_model_gives_the_same_outputs(
        self, network: Any, model: Model, images: UInt8Array, tmp_path: Path
    ) -> None:
        """Everything that the network computes with is a parameter or a registered buffer."""
        model.save(tmp_path / "model.safetensors")
        loaded = type(model).load(tmp_path / "model.safetensors", network)
        labels = np.arange(IMAGE_COUNT)
        expected, actual = (m.run_trials(images, labels)[-1][0] for m in (model, loaded))
        np.testing.assert_array_equal(actual, expected)
