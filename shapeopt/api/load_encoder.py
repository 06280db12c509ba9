"""Loading a trained encoder."""

from shapeopt.encodings.latent import EncoderSource, LatentEncoding
from shapeopt.networks.registry import NetworkFactory
from shapeopt.problems.registry import get_shipped_encoder


def load_encoder(
    path: EncoderSource | None = None, factory: str | NetworkFactory | None = None
) -> LatentEncoding:
    """Load a trained encoder, which converts between shapes and genomes.

    Args:
        path: A model file, or the result of `train_encoder`. None loads the rotor model shipped
            with shapeopt.
        factory: The custom network with which the model was trained, as `file.py:name` or as an
            object. Loading never runs code that is not named here.

    Returns:
        The encoder, with `encode`, `decode`, `reconstruct`, `dimension`, `examples` and `frame`.

    Raises:
        InputError: If the file is not a model, or needs a `factory`.
    """
    return LatentEncoding.load(get_shipped_encoder() if path is None else path, factory)
