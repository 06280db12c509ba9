"""The generative experiments of the vertical-stream VAE paper, and the speed of its preprocessing.

    python benchmarks/segments.py PART... --data DATA --directory results [--fraction 0.1]

DATA holds `mnist/` (idx files) and `sheep/aaron_sheep_stroke3.npz`. Each part writes a figure into
the directory, where trained models are kept. Errors are mean distances between like end points on
the test split, in hundredths of the image's width.
"""

import argparse
import itertools
import math
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from shapeopt import generate_dataset, train_encoder
from shapeopt.dataset.format import Dataset
from shapeopt.dataset.mnist import find_idx_image_files, write_idx_dataset
from shapeopt.dataset.parallel import map_in_parallel
from shapeopt.encodings.latent import LatentEncoding
from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.networks.config import ModelConfig
from shapeopt.networks.model import Model
from shapeopt.networks.plots.manifold import write_manifold
from shapeopt.networks.plots.panels import save_figure, show_segments
from shapeopt.networks.plots.recovery import measure_end_point_error, recover_segments
from shapeopt.networks.serialization import Header, describe_model
from shapeopt.networks.training.trainer import Budget, Trainer
from shapeopt.problems.rotor import rotor_repair
from shapeopt.segments.normalising import normalise_segments
from shapeopt.segments.sources import (
    build_segment_record,
    detect_segments,
    from_strokes,
    make_unit_frame,
)

MODELS = ("vsvae", "segment-vae")
EPOCHS = {"mnist": 20, "sheep": 100}
DIGIT_EPOCHS = 80
COLUMN_COUNT = 10
MAHALANOBIS_RADIUS = 4.0


def load_mnist(data, directory):
    """Return MNIST as a dataset, which is written to `directory` on first use."""
    path = directory / "mnist28.h5"
    return (
        Dataset(path)
        if path.exists()
        else write_idx_dataset(path, find_idx_image_files([data / "mnist"]))
    )


def detect_records(images, count):
    """Return (n, 4 count) records of the segments that LSD finds."""
    rows = map_in_parallel(
        lambda image: build_segment_record(image, 0, count=count, source="lsd"), images
    )
    return torch.from_numpy(np.array(list(rows)))


def write_gallery(rows, path):
    """Write a figure with a row of drawings under each title."""
    figure = Figure(figsize=(COLUMN_COUNT + 1.6, len(rows)), layout="constrained")
    for panels, (title, drawings) in zip(
        figure.subplots(len(rows), COLUMN_COUNT, squeeze=False), rows.items(), strict=True
    ):
        for axes, segments in zip(panels, drawings[:COLUMN_COUNT], strict=True):
            show_segments(axes, segments.cpu().numpy())
        panels[0].set_ylabel(title, rotation=0, ha="right", va="center", fontsize=9)
    save_figure(figure, path)


class Benchmark:
    """Each method named `run_<part>` is one part of the command line."""

    def __init__(self, options):
        self.data, self.directory, self.fraction = options.data, options.directory, options.fraction
        self.device = options.device
        self.get_records = cache(self._load_records)

    def _load_records(self, name, count):
        """Return the training and test records and the test labels. `mnist7` has only sevens."""
        if name.startswith("mnist"):
            dataset = load_mnist(self.data, self.directory)
            path = self.directory / f"mnist-{count}.npy"
            if not path.exists():
                np.save(path, detect_records(dataset.read_images(range(len(dataset))), count))
            records = torch.from_numpy(np.load(path)).to(self.device)
            is_selected = np.isin(dataset.labels, [int(name[5:])] if name[5:] else range(10))
            train, test = (split[is_selected[split]] for split in (dataset.train, dataset.test))
            return records[train], records[test], dataset.labels[test]
        splits = []
        with np.load(self.data / "sheep/aaron_sheep_stroke3.npz") as file:
            for split in ("train", "test"):
                drawings = np.split(file[f"{split}_strokes"], file[f"{split}_offsets"][1:-1])
                points = [
                    normalise_segments(from_strokes(d), count).reshape(-1, 2) for d in drawings
                ]
                fitted = [
                    (p - (p.min(0) + p.max(0)) / 2) * 0.9 / np.ptp(p, 0).max() for p in points
                ]
                splits.append(torch.tensor(np.array(fitted)).float().flatten(1).to(self.device))
        return *splits, None

    def train_model(self, data, count, name="vsvae", latent=2, **options):
        """Return a model of the drawings `data` with `count` segments, trained on first use."""
        config = ModelConfig(
            model=name, T=1, latent=latent, segments=count, source="lsd", **options
        )
        epochs = math.ceil(EPOCHS.get(data, DIGIT_EPOCHS) * self.fraction)
        stem = f"{data}-{count}-{name}-z{latent}-decay{config.weight_decay}-{epochs}"
        path = self.directory / f"{stem}.safetensors"
        if not path.exists():
            torch.manual_seed(0)
            model, records = (
                Model(Header(config=config, frame=make_unit_frame(28))),
                self.get_records(data, count)[0],
            )
            model.network.to(self.device)
            Trainer(
                model=model,
                training_records=records[64:],
                validation_records=records[:64],
                budget=Budget(epochs=epochs),
                seed=0,
            ).run_training(lambda: None)
            model.examples = (
                recover_segments(model, records[:4096].view(-1, count, 4), 1)[2].cpu().numpy()
            )
            model.save(path)
        model = Model.load(path)
        model.network.to(self.device)
        return model

    def test_model(self, model, data, ratio=1.0):
        """Return the test drawings complete, shortened and recovered, their codes and the error."""
        count = model.header.config.segments
        complete = self.get_records(data, count)[1].view(-1, count, 4)
        shortened, output, z = recover_segments(model, complete, ratio)
        return (
            complete,
            shortened,
            output,
            z.cpu().numpy(),
            100 * measure_end_point_error(complete, output),
        )

    def run_reconstruction(self, data="mnist", counts=(30,)):
        rows = {}
        for count in counts:
            for latent in (2, 20):
                for name in MODELS:
                    complete, _, output, _, error = self.test_model(
                        self.train_model(data, count, name, latent), data
                    )
                    print(f"{data}, {count} segments, z = {latent}, {name}: {error:.2f}")
                    rows |= {
                        f"{count} segments": complete,
                        f"{count}: {name}, z = {latent}": output,
                    }
        write_gallery(rows, self.directory / f"reconstruction-{data}.png")

    def run_sheep(self):
        self.run_reconstruction("sheep", (50, 100, 200))

    def run_recovery(self):
        rows = {}
        for ratio in (1.0, 0.8, 0.6, 0.4, 0.2):
            for name in MODELS:
                _, shortened, output, _, error = self.test_model(
                    self.train_model("mnist", 30, name, 20), "mnist", ratio
                )
                print(f"shortened to {ratio}, {name}: {error:.2f}")
                rows |= {f"shortened to {ratio}": shortened, f"{ratio}: {name}": output}
        write_gallery(rows, self.directory / "recovery.png")

    def run_manifold(self):
        from sklearn.model_selection import cross_val_score
        from sklearn.neighbors import KNeighborsClassifier

        labels, figure = self.get_records("mnist", 30)[2], Figure((11, 5), layout="constrained")
        for name, axes in zip(MODELS, figure.subplots(1, 2), strict=True):
            model = self.train_model("mnist", 30, name)
            z = self.test_model(model, "mnist")[3]
            dots = axes.scatter(*z.T, c=labels, cmap="tab10", s=2, vmin=-0.5, vmax=9.5)
            accuracy = cross_val_score(KNeighborsClassifier(15), z, labels).mean()
            axes.set_title(title := f"{name}: nearest-neighbour accuracy {accuracy:.1%}")
            print(title)
            write_manifold(model, self.directory / f"manifold-{name}.png")
        for digit in (0, 1, 2):
            write_manifold(
                self.train_model(f"mnist{digit}", 30), self.directory / f"manifold-{digit}.png"
            )
        figure.colorbar(dots, ticks=range(10))
        save_figure(figure, self.directory / "scatter.png")

    def run_decay(self):
        rows = {}
        for decay in (None, 1e-3, 1e-2, 1e-1):
            model = self.train_model("mnist", 30, latent=20, weight_decay=decay)
            complete, _, output, _, error = self.test_model(model, "mnist")
            print(f"weight decay {model.network.weight_decay:g}: {error:.2f}")
            rows |= {"test": complete, f"decay {model.network.weight_decay:g}": output}
        write_gallery(rows, self.directory / "decay.png")

    def run_units(self):
        """Draw the input that maximises a hidden unit, within a distance of the mean drawing.

        That distance is either the digits' median Euclidean distance from their mean, or a
        Mahalanobis distance of `MAHALANOBIS_RADIUS`.
        """
        network, rows = self.train_model("mnist", 30, latent=20).network, {}
        records = self.get_records("mnist", 30)[0]
        mean, (variances, axes) = records.mean(0), torch.linalg.eigh(records.T.cov())
        median_distance = (records - mean).norm(dim=1).median()
        bases = {
            "Euclidean": median_distance * torch.eye(len(mean), device=self.device),
            "Mahalanobis": MAHALANOBIS_RADIUS * variances.clamp(min=0).sqrt()[:, None] * axes.T,
        }
        for (name, basis), depth in itertools.product(bases.items(), (1, 2)):
            offsets = torch.zeros(COLUMN_COUNT, len(mean), device=self.device, requires_grad=True)
            optimiser = torch.optim.SGD([offsets], 0.05)
            for _ in range(200):
                optimiser.zero_grad()
                x = network.build_batch(mean + offsets @ basis)[0]
                (-network.encoder[: 2 * depth - 1](x).diagonal().sum()).backward()
                offsets.grad /= offsets.grad.norm(dim=1, keepdim=True)
                optimiser.step()
                offsets.data = offsets.data.renorm(2, 0, 1)
            rows[f"layer {depth}, {name}"] = (
                (mean + offsets @ basis).detach().view(COLUMN_COUNT, -1, 4)
            )
        write_gallery(rows, self.directory / "units.png")

    def run_rotors(self):
        """Print the errors on the default dataset, and the fraction of valid prior samples."""
        data, path = self.directory / "rotors.h5", self.directory / "rotors-vsvae.safetensors"
        if not data.exists():
            generate_dataset(data)
        if not path.exists():
            train_encoder(data, path, model="vsvae", minutes=10 * self.fraction, test_images=None)
        print(describe_model(path)["training"]["test"])
        encoding, repair = LatentEncoding.load(path), rotor_repair()
        constraints = GeometricConstraints(min_wall=repair.min_wall, min_gap=repair.min_gap)
        codes = np.random.default_rng(0).standard_normal((1000, encoding.dimension))
        shapes = map(repair, encoding.decode(codes))
        valid = [
            s.polygons.is_valid and not s.is_empty and not constraints.compute_violations(s)
            for s in shapes
        ]
        print(f"{np.mean(valid):.1%} of {len(valid)} samples from the prior are valid (target 90%)")

    def run_speed(self):
        images = load_mnist(self.data, self.directory).read_images(range(5000))
        normalise_segments(detect_segments(images[0]), 30)
        start = time.process_time()
        detected = [detect_segments(image) for image in images]
        middle = time.process_time()
        for segments in detected:
            normalise_segments(segments, 30)
        lsd_rate, rate = (len(images) / t for t in (middle - start, time.process_time() - middle))
        print(
            f"Images a second on one core: {rate:,.0f} (target 2,000 on two); LSD {lsd_rate:,.0f}"
        )


def parse_arguments(description, benchmark_class):
    parts = [name.removeprefix("run_") for name in vars(benchmark_class) if name.startswith("run_")]
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--directory", type=Path, required=True)
    parser.add_argument("--fraction", type=float, default=1.0, help="of each training's length")
    parser.add_argument("--images", type=int, help="of MNIST, to classify; default: all")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    return parser.parse_args()


if __name__ == "__main__":
    options = parse_arguments(__doc__, Benchmark)
    benchmark = Benchmark(options)
    for part in options.parts:
        getattr(benchmark, f"run_{part}")()
