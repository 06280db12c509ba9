"""The options of `train-encoder`, each declared once. This module imports no numpy or torch."""

from typing import Annotated, Literal

from pydantic import Field

from shapeopt.options import LOWER_CASE, Count, Integer, Number, Positive, Table, option

AUTO = "auto"
SEGMENT_MODELS = ("vsvae", "segment-vae")
DEFAULT_MINUTES, DEFAULT_EPOCHS = 10.0, 2000  # The epochs end a small dataset's training early.

type _Latent = Annotated[Count, Field(le=1024)]


class NetworkOptions(Table):
    """The options that only some networks take. None stands for the network's default."""

    width: Annotated[Integer, Field(ge=8, le=512, multiple_of=4)] | None = option(
        "Width of the network's layers.", default_text="32; pixel: 16"
    )
    noise: Annotated[Number, Field(ge=0, le=1)] | None = option(
        "field, strokes: standard deviation of the noise added to z in training, which smooths "
        "the latent space.",
        default_text="0",
    )
    grid: Annotated[Integer, Field(ge=0, le=128)] | None = option(
        "field: side of the decoder's feature grid in cells, for detailed shapes; 0 for none.",
        default_text="chosen from the data",
    )
    strokes: Annotated[Count, Field(le=6)] | None = option(
        "strokes: maximum number of walls, not counting rotated copies.", default_text="4"
    )
    controls: Annotated[Integer, Field(ge=4, le=12)] | None = option(
        "strokes: number of spline control points per wall.", default_text="8"
    )
    symmetry: Annotated[Count, Field(le=12)] | None = option(
        "strokes: order of the rotational symmetry about the image's centre.", default_text="1"
    )
    max_symmetry: Annotated[Count, Field(le=12)] | None = option(
        "strokes: also accept the higher orders up to this one. The last number of z is then the "
        "order."
    )
    norm: Annotated[Literal["batch", "group"], LOWER_CASE] | None = option(
        "pixel: the normalisation layers.", default_text="batch"
    )
    loss: Annotated[Literal["nms", "l1"], LOWER_CASE] | None = option(
        "pixel, custom modules: the training loss.",
        default_text="nms for pixel on large images, else l1",
    )
    segments: Annotated[Integer, Field(ge=3, le=1024)] | None = option(
        "vsvae: number of line segments.", default_text="128; lsd: 30"
    )
    source: Annotated[Literal["even", "outline", "lsd"], LOWER_CASE] | None = option(
        "vsvae: whether segments are spread over the outline, merged from its edges, or detected "
        "by OpenCV.",
        default_text="even",
    )
    weight_decay: Annotated[Number, Field(ge=0, le=10)] | None = option(
        "vsvae: weight of the squared parameters in the loss.", default_text="0.0001"
    )

    def get_network_options(self) -> dict[str, int | float | str]:
        """Return the network options that are set, by name."""
        return self.model_dump(include=set(NetworkOptions.model_fields), exclude_none=True)


class ModelConfig(NetworkOptions):
    """Everything that determines a network's architecture, except the image size.

    Attributes:
        model: A name in the registry, or the `file.py:name` of a custom network.
        T: The number of trials.
        latent: The length of the code z.
    """

    model: str
    T: Annotated[Count, Field(le=16)]
    latent: _Latent


class _JobOptions(Table):
    model: str = option(
        "The network: field (any shape), strokes (thin unbranched walls), auto (one of those two, "
        "chosen from the data), the RRAE paper's pixel, vae or cvae, vsvae or segment-vae (line "
        "segments), or a custom network as file.py:name.",
        default="field",
        metavar="NAME",
    )
    T: Annotated[Count, Field(le=16)] | None = option(
        "Number of trials; 1 is a plain autoencoder.", default_text="3; vsvae: 1"
    )
    latent: _Latent | Literal["auto"] = option(
        "Length of the code z; auto estimates it from the data.", default=5, metavar="INTEGER|auto"
    )
    minutes: Positive | None = option("Training time.", default_text=f"{DEFAULT_MINUTES:g}")
    epochs: Count | None = option("Passes over the data. Unlike a time, this is reproducible.")
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] = option(
        "Seed of the initial weights and of the batches.", default=0
    )
    batch: Annotated[Integer, Field(ge=2, le=65536)] | None = option(
        "Images per step.", default_text="set by the network and the device"
    )
    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], LOWER_CASE] = option(
        "The torch device; auto takes a GPU if there is one.", default=AUTO
    )
    test_images: Annotated[Integer, Field(ge=0)] = option(
        "Number of test images to score; 0 for all.", default=512
    )


class TrainingOptions(NetworkOptions, _JobOptions):
    """The options of `shapeopt train-encoder`, which are the keywords of `train_encoder`."""
