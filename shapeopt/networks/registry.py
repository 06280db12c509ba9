"""Finding a network by its name, its file or its class, and building it."""

import inspect
import runpy
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name

import torch
from torch import nn

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.files import require_file
from shapeopt.networks.base import Autoencoder
from shapeopt.networks.config import ModelConfig
from shapeopt.networks.models.pixels import CustomAutoencoder

PLUG_IN_GROUP = "shapeopt.networks"
BUILT_IN_NETWORKS = {
    "field": "shapeopt.networks.models.field:FieldAutoencoder",
    "strokes": "shapeopt.networks.models.strokes:StrokeAutoencoder",
    "pixel": "shapeopt.networks.models.pixels:ConvolutionalAutoencoder",
    "vae": "shapeopt.networks.models.pixels:VariationalAutoencoder",
    "cvae": "shapeopt.networks.models.pixels:ConditionalVariationalAutoencoder",
    "vsvae": "shapeopt.networks.models.vsvae:VerticalStreamAutoencoder",
    "segment-vae": "shapeopt.networks.models.vsvae:SegmentAutoencoder",
}

type NetworkFactory = Callable[..., nn.Module]
"""An `Autoencoder` subclass, or a function that returns an instance of one or a torch module with
`encode` and `decode`. It is called with the keywords `T`, `latent` and `size`."""


def is_custom_name(name: str) -> bool:
    """Return whether `name` refers to a user's code, which a model file must never make run."""
    return ":" in name


def find_network(model: str | NetworkFactory) -> tuple[str, NetworkFactory]:
    """Return the name that a model file stores for a network, and its factory.

    Args:
        model: A registered name, a `file.py:name`, or the factory itself.

    Raises:
        InputError: If the name is unknown, or the file does not define it.
    """
    if not isinstance(model, str):
        if isinstance(model, nn.Module) or not callable(model):
            raise InputError(
                "`model` must be a name, an Autoencoder subclass or a function that builds a "
                f"network, not an instance of {type(model).__name__}"
            )
        name = getattr(model, "__name__", type(model).__name__)
        target = f"{model.__module__}:{name}"
        known_names = [key for key, value in _list_targets().items() if value == target]
        module_file = getattr(inspect.getmodule(model), "__file__", None) or "file.py"
        return (known_names[0] if known_names else f"{Path(module_file).name}:{name}"), model
    if is_custom_name(model):
        file, _, name = model.rpartition(":")
        require_file(Path(file), "Python")
        try:
            return f"{Path(file).name}:{name}", runpy.run_path(file)[name]
        except Exception as error:
            raise InputError(f"`model`: {model} cannot be loaded: {error!r}") from error
    targets = _list_targets()
    if model not in targets:
        raise make_unknown_name_error("model", model, (*targets, "file.py:name"))
    return model, resolve_name(targets[model])


def get_network_class(factory: NetworkFactory) -> type[Autoencoder]:
    """Return the class whose attributes state the capabilities of a factory's networks."""
    is_subclass = isinstance(factory, type) and issubclass(factory, Autoencoder)
    return factory if is_subclass else CustomAutoencoder  # type: ignore[return-value]


def build_network(
    factory: NetworkFactory, config: ModelConfig, size: int, class_count: int
) -> Autoencoder:
    """Build an untrained network in evaluation mode.

    Args:
        factory: From `find_network`.
        config: The architecture.
        size: The side of the images, in pixels.
        class_count: The number of distinct labels.

    Raises:
        InputError: If an option does not apply to the network, or a custom network is faulty.
    """
    network_class, options = get_network_class(factory), config.get_network_options()
    if unused_names := sorted(options.keys() - network_class.option_names):
        raise InputError(f"the model {config.model} has no option `{unused_names[0]}`")
    if network_class.needs_labels:
        options["class_count"] = class_count
    dimensions = {"T": config.T, "latent": config.latent, "size": size}
    try:
        network = factory(**dimensions, **options if factory is network_class else {})
        if not isinstance(network, Autoencoder):
            _check_module(network, **dimensions)
            network = CustomAutoencoder(**dimensions, module=network, **options)  # type: ignore[arg-type]
    except Exception as error:
        if isinstance(error, InputError) or not is_custom_name(config.model):
            raise
        raise InputError(
            f"{config.model} must take T, latent and size, and return an Autoencoder or a torch "
            f"module with encode and decode, but: {error!r}"
        ) from error
    return network.eval()


def _list_targets() -> dict[str, str]:
    plug_ins = {point.name: point.value for point in entry_points(group=PLUG_IN_GROUP)}
    return plug_ins | BUILT_IN_NETWORKS


@torch.no_grad()
def _check_module(module: nn.Module, T: int, latent: int, size: int) -> None:
    """Check the shapes that a custom module's `encode` and `decode` return."""
    module.eval()
    z = module.encode(torch.zeros(2, T, size, size))  # type: ignore[operator]
    actual = (tuple(z.shape), tuple(module.decode(z).shape))  # type: ignore[operator]
    if actual != (expected := ((2, latent), (2, 1, size, size))):
        raise InputError(f"`model`: encode and decode return the shapes {actual}, not {expected}")
