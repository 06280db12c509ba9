"""Builds the rotor model that ships with shapeopt, and measures it against its targets.

    python benchmarks/shipped_model.py extend --encoder TWO_FOLD_MODEL --directory dist
    python benchmarks/shipped_model.py accuracy speed [--encoder FILE]
    python benchmarks/shipped_model.py power --rotors ROTOR... [--encoder FILE]
    python benchmarks/shipped_model.py search --directory results [--encoder FILE]

`extend` writes `rotor.safetensors` to the directory. The other parts measure `--encoder`, by
default the shipped model.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import shapeopt
from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.raster import rasterise
from shapeopt.networks.features.distances import REFERENCE_SIZE
from shapeopt.networks.metrics import compute_image_errors
from shapeopt.networks.model import Model
from shapeopt.planning.families import make_family
from shapeopt.problems.rotor import rotor_repair
from shapeopt_generators.blades import WALL
from shapeopt_generators.three_fold import make_three_fold_family
from shapeopt_surrogates.flow import FlowEvaluator

TRIAL_COUNT = 8
THREE_FOLD_EXAMPLE_COUNT, MIN_EXAMPLE_OVERLAP = 288, 0.6
FRESH_IMAGE_COUNT, FRESH_SEED = 256, 2027


def run_extend(arguments):
    """Extend a model of two-fold rotors to three-fold ones, without retraining it.

    The decoder draws the walls of one sector, which suit either order. The code gains the order
    as its last number, and the examples gain the three-fold rotors that the trials can fit.
    """
    base = Model.load(arguments.encoder)
    config, frame = base.header.config, base.header.frame
    changes = {"latent": config.latent + 1, "max_symmetry": 3, "T": TRIAL_COUNT}
    model = Model(replace(base.header, config=config.model_copy(update=changes)))
    model.set_weights(base.get_weights())
    # The repair would thicken any thinner wall to this, at more than twice its usual cost.
    model.network.min_radius.fill_(WALL / 2 / frame.width * REFERENCE_SIZE)
    family, codes = make_three_fold_family(), []
    rows = sample_parameters(family, THREE_FOLD_EXAMPLE_COUNT, seed=0)
    for chunk in np.array_split(rows, len(rows) // 16):
        images = np.array([rasterise(build_member(family, row), frame) for row in chunk])
        z = model.run_trials(images)[-1][1].numpy()
        pairs = np.array([images / np.float32(255), model.render_images(z)])
        overlaps = pairs.min(axis=0).sum(axis=(1, 2)) / pairs.max(axis=0).sum(axis=(1, 2))
        codes += list(z[(overlaps >= MIN_EXAMPLE_OVERLAP) & (z[:, -1] == 3)])
    two_fold_codes = np.pad(base.examples, ((0, 0), (0, 1)), constant_values=2)
    model.examples = np.vstack([two_fold_codes, codes])
    # The base model's test scores are those of its own number of trials.
    model.header.training = {k: v for k, v in base.header.training.items() if k != "test"}
    model.save(arguments.directory / "rotor.safetensors")
    print(f"Added {len(codes)} of {len(rows)} three-fold examples.")


def run_accuracy(arguments):
    encoder = shapeopt.load_encoder(arguments.encoder)
    for name in arguments.families:
        family, errors, has_same_topology = make_family(name), [], []
        for row in sample_parameters(family, FRESH_IMAGE_COUNT, FRESH_SEED):
            image = rasterise(build_member(family, row), encoder.frame)
            original, [decoded] = (
                trace_image(image, encoder.frame),
                encoder.decode(encoder.encode(image)),
            )
            rendered = rasterise(decoded, encoder.frame)
            errors.append(compute_image_errors(image[None] / 255, rendered[None] / 255)[0])
            has_same_topology.append(
                (original.regions, original.holes) == (decoded.regions, decoded.holes)
            )
        print(
            f"{name}: mean NMS {np.mean(errors):.3f} (target 1.5), median {np.median(errors):.3f}; "
            f"{np.mean(has_same_topology):.1%} keep their pieces and holes (target 97%)",
            flush=True,
        )


def run_speed(arguments):
    encoder = shapeopt.load_encoder(arguments.encoder).restrict_to_symmetry(2)
    repair, genomes = rotor_repair(), encoder.examples[:200]
    list(map(repair, encoder.decode(genomes[:10])))  # Loads the compiled kernels.
    for label, values in (("examples", genomes), ("blends", (genomes + genomes[::-1]) / 2)):
        start = time.process_time()
        shapes = encoder.decode(values)
        middle = time.process_time()
        list(map(repair, shapes))
        times = 1000 * np.diff([start, middle, time.process_time()]) / len(values)
        print(f"{label}: decode {times[0]:.1f} + repair {times[1]:.1f} CPU ms (target 10 in all)")


def run_power(arguments):
    """Print the change in Cp of each rotor that is encoded, decoded and repaired."""
    encoder = shapeopt.load_encoder(arguments.encoder)
    for path in arguments.rotors:
        rotor = shapeopt.read_shape(path, units="m")
        decoded = rotor_repair()(encoder.decode(encoder.encode(rotor))[0])
        before, after = (
            FlowEvaluator().evaluate(shape, arguments.fidelity).metrics["cp"]
            for shape in (rotor, decoded)
        )
        print(
            f"{path.stem}: Cp {before:.4f}, change {after - before:+.4f} (target 0.01), outline "
            f"within {compute_deviation(rotor, decoded):.4f} D",
            flush=True,
        )


def run_search(arguments):
    for seed in arguments.seeds:
        output = arguments.directory / f"search-{seed}"
        options = {"encoder": arguments.encoder} if arguments.encoder else {}
        outcome = shapeopt.evolve(
            solves=arguments.solves, seed=seed, output=output, report=False, **options
        )
        print(f"seed {seed}: Cp {outcome.best.metrics['cp']:.4f}", flush=True)


if __name__ == "__main__":
    parts = {
        name.removeprefix("run_"): f for name, f in globals().items() if name.startswith("run_")
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--directory", type=Path, default=Path("dist"))
    parser.add_argument("--encoder", type=Path)
    parser.add_argument("--families", nargs="+", default=["mixed"], help="for accuracy")
    parser.add_argument("--rotors", type=Path, nargs="+", default=[], help="with a diameter of 1 m")
    parser.add_argument("--fidelity", default="standard")
    parser.add_argument("--solves", type=int, default=400)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
