"""A network together with its header: loading, saving, encoding and decoding."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from shapeopt.arrays import FloatArray, IntArray, UInt8Array
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.networks.config import ModelConfig
from shapeopt.networks.registry import NetworkFactory, build_network, find_network, is_custom_name
from shapeopt.networks.rrae import Trial
from shapeopt.networks.serialization import (
    EXAMPLES_KEY,
    Arrays,
    Header,
    migrate_weights,
    read_model,
    write_model,
)


class Model:
    """An autoencoder with everything that its file stores.

    Args:
        header: The architecture and the dataset's frame. The network's defaults are filled into
            its `config`, so that a later change of a default cannot alter a stored model.
        factory: Builds the network. None looks up the name in the header.

    Attributes:
        network: The autoencoder.
        examples: (n, latent) codes of training images; empty before training.
    """

    def __init__(self, header: Header, factory: NetworkFactory | None = None) -> None:
        factory = factory or find_network(header.config.model)[1]
        self.header = header
        self.network = build_network(factory, header.config, header.frame.size, header.class_count)
        options = {name: getattr(self.network, name) for name in self.network.option_names}
        header.config = ModelConfig(**header.config.model_dump() | options)
        self.examples: FloatArray = np.empty((0, header.config.latent), np.float32)
        self._stored_digest: str | None = None

    def __repr__(self) -> str:
        config = self.header.config
        return f"<Model {config.model}, T={config.T}, latent={config.latent}>"

    @classmethod
    def load(cls, path: Path | str, factory: str | NetworkFactory | None = None) -> Model:
        """Load a model file of any format.

        Args:
            path: The file.
            factory: The custom network with which it was trained, as `file.py:name` or as an
                object. Loading never runs code that is not named here.

        Raises:
            InputError: If the file is no model, or its network is custom and not named.
        """
        header, arrays = read_model(Path(path))
        name = header.config.model
        if is_custom_name(name) and factory is None:
            raise InputError(
                f"{path} holds the weights of a custom network: to run its code, specify "
                f"`factory={name!r}`"
            )
        model = cls(header, find_network(factory)[1] if factory and is_custom_name(name) else None)
        model.examples = arrays.pop(EXAMPLES_KEY, model.examples)
        try:
            model.set_weights(migrate_weights(header, arrays))
        except KeyError, RuntimeError:
            raise InputError(f"the weights in {path} do not fit {factory or name}") from None
        # A migration must not change the digest, or runs that used this file could not resume.
        stored_names = [key for key in model._list_stored_names().values() if key in arrays]
        model._stored_digest = model._hash_weights(arrays[key] for key in stored_names)
        return model

    @property
    def device(self) -> torch.device:
        """The device of the network's parameters."""
        return next(self.network.parameters()).device

    @property
    def digest(self) -> str:
        """A hash of the frame and the weights, which determine the shape of every code."""
        return self._stored_digest or self._hash_weights(self.get_weights().values())

    def save(self, path: Path) -> None:
        """Write the model to `path` atomically."""
        write_model(path, self.header, {**self.get_weights(), EXAMPLES_KEY: self.examples})

    def get_weights(self) -> Arrays:
        """Return a copy of the network's state, under the stored names."""
        names = self._list_stored_names()
        state = self.network.state_dict()
        return {names[name]: tensor.cpu().numpy().copy() for name, tensor in state.items()}

    def set_weights(self, arrays: Arrays) -> None:
        """Replace the network's state by `arrays`, which have the stored names."""
        names = {stored: name for name, stored in self._list_stored_names().items()}
        self.network.load_state_dict({names[key]: torch.tensor(a) for key, a in arrays.items()})
        self._stored_digest = None

    def prepare_records(self, images: UInt8Array, labels: IntArray | None = None) -> Tensor:
        """Return (n, size, size) images as the network's (n, length) records.

        Raises:
            InputError: If the network needs labels and `labels` is None.
        """
        if labels is None and self.network.needs_labels:
            raise InputError("a CVAE needs a label with each image, so it encodes only datasets")
        label_list = [0] * len(images) if labels is None else labels.tolist()
        records = np.array(list(map(self.network.prepare_record, images, label_list, strict=True)))
        return torch.from_numpy(records).to(self.device)

    @torch.no_grad()
    def run_trials(self, images: UInt8Array, labels: IntArray | None = None) -> list[Trial]:
        """Return every trial for (n, size, size) images."""
        network = self.network
        return network.run_trials(network.build_batch(self.prepare_records(images, labels)))

    def encode(self, images: Iterable[UInt8Array]) -> FloatArray:
        """Return (n, latent) codes. Each depends on its own image alone, bit for bit."""
        with limit_to_one_thread():
            codes = [self.run_trials(image[None])[-1][1][0].cpu().numpy() for image in images]
        return np.array(codes, float).reshape(-1, self.header.config.latent)

    @torch.no_grad()
    def decode(self, codes: FloatArray) -> list[Shape]:
        """Return a Shape per row of `codes`. Each depends on its own code alone, bit for bit."""
        with limit_to_one_thread():
            return [
                self.network.build_shape(self._decode_code(z), self.header.frame) for z in codes
            ]

    @torch.no_grad()
    def render_images(self, codes: FloatArray) -> FloatArray:
        """Return (n, size, size) images from 0 to 1 for (n, latent) codes."""
        return np.array([self.network.render_image(self._decode_code(z)) for z in codes])

    @torch.no_grad()
    def compute_descriptors(self, codes: FloatArray) -> FloatArray:
        """Return a feature row per code, such that similar shapes have similar rows."""
        with limit_to_one_thread():
            z = torch.tensor(codes, dtype=torch.float32, device=self.device)
            return self.network.compute_descriptors(z).cpu().numpy().astype(float)

    def _decode_code(self, code: FloatArray) -> Tensor:
        z = torch.tensor(code[None], dtype=torch.float32, device=self.device)
        return self.network.decode(z)[0]

    def _list_stored_names(self) -> dict[str, str]:
        """Return the stored name of each tensor of the network's state, in the state's order."""
        names = {}
        for name in self.network.state_dict():
            attribute, dot, suffix = name.partition(".")
            names[name] = self.network.stored_prefixes.get(attribute, attribute) + dot + suffix
        return names

    def _hash_weights(self, arrays: Iterable[FloatArray]) -> str:
        frame = self.header.frame
        left, top, pixel = (float(value) for value in (frame.left, frame.top, frame.pixel))
        text = f"Frame({left=}, {top=}, {pixel=}, size={frame.size}, units={str(frame.units)!r})"
        digest = hashlib.sha256(text.encode())
        for array in arrays:
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Run each torch operation on one thread, where it always sums in the same order."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
