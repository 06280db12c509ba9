"""`shapeopt train-encoder`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from shapeopt.cli.model_options import add_model_options
from shapeopt.cli.options import FILE, force_option, json_option
from shapeopt.cli.output import print_result, show_progress
from shapeopt.networks.config import TrainingOptions
from shapeopt.options import has_value


@click.command()
@click.option("--data", default="dataset.h5", type=FILE, help="The dataset.")
@add_model_options(TrainingOptions)
@click.option("-o", "--output", default="encoder.safetensors", type=FILE, help="The model file.")
@force_option
@json_option
def command(data: Path, output: Path, force: bool, as_json: bool, **options: Any) -> None:
    """Train a residual-recursion autoencoder on a dataset.

    After an interruption, the same command resumes from a checkpoint beside the output. During the
    training, the prepared images take 8 kB each in the system's temporary directory.
    """
    from shapeopt.networks.training import train_encoder

    keywords = {name: value for name, value in options.items() if has_value(value)}
    with show_progress("Training") as report_progress:
        result = train_encoder(data, output, force=force, progress=report_progress, **keywords)
    test = result.test
    nms = "" if test.nms is None else f"NMS {test.nms:.4g}, "
    text = (
        f"Trained for {result.seconds / 60:.1f} minutes ({result.epochs:.1f} epochs) on "
        f"{result.device}{', resumed from a checkpoint' * result.resumed}.\n"
        f"On {test.images:,} test images: {nms}L1 {test.l1:.3g}; the outline is off by "
        f"{test.outline_mean:.2f} pixels on average and {test.outline_p95:.2f} at the 95th "
        f"percentile; {test.same_topology:.1%} keep their pieces and holes."
        f"\nWrote {result.path} and {result.picture}."
    )
    paths = {"path": str(result.path), "picture": str(result.picture)}
    print_result(asdict(result) | paths, text, as_json)
