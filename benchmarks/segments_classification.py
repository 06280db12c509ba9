"""Classifying digits from their segments, beside a small CNN on the same images.

    python benchmarks/segments_classification.py PART... --data DATA --directory results

DATA holds `mnist/` (idx files) and `svhn/` (`train*.mat` and `test*.mat`, in the official layout).
At level X a digit is scaled by X to 1, turned by up to 180 (1 - X) degrees either way, and moved
anywhere that it still fits; 1 is MNIST itself. Images are 112 pixels a side, for all three models:

- streams: the paper's classifier, two hidden layers of 100 on the end points and their streams;
- set: each segment's deformation stream on its own, pooled, so that their order does not matter;
- cnn: two convolutions, two poolings and two full layers, after averaging down to 56 pixels.
"""

import json
import math
import time
from functools import partial

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.io import loadmat
from segments import load_mnist, parse_arguments
from torch import nn
from torch.nn import functional as F

from shapeopt.dataset.parallel import map_in_parallel
from shapeopt.networks.features.streams import compute_streams
from shapeopt.networks.plots.panels import save_figure
from shapeopt.networks.training.trainer import has_bfloat16
from shapeopt.segments.normalising import normalise_segments
from shapeopt.segments.sources import detect_segments

SIDE, EPOCHS, BATCH_SIZE = 112, 20, 256
MODELS, MAX_EPOCHS = ("streams", "set", "cnn"), 40
LEVELS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
MIN_SEGMENT_COUNT = 20  # The paper trains only on those SVHN images in which LSD finds this many.


class SetClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Linear(8, 96), nn.LayerNorm(96))
        layer = nn.TransformerEncoderLayer(96, 4, 192, 0.0, batch_first=True, norm_first=True)
        self.mix = nn.TransformerEncoder(layer, 3, nn.LayerNorm(96), enable_nested_tensor=False)
        self.last = nn.Linear(96, 10)

    def forward(self, x):
        return self.last(self.mix(self.first(x)).mean(1))


def compute_stream_features(segments):
    return torch.cat([segments.flatten(1), compute_streams(segments).to_features()], 1)


def compute_set_features(segments):
    """Return undirected segment features, with the order-dependent rotation stream restored."""
    parts = compute_streams(segments)
    x, y, length, cos, sin = parts.deformation.unbind(2)
    heading = torch.complex(*parts.rotation.T)[:, None]
    middle, line = torch.complex(x, y) * heading, (torch.complex(cos, sin) * heading) ** 2
    across = line * torch.sgn(middle).conj() ** 2
    pairs = [torch.view_as_real(value) for value in (middle, line, across)]
    return torch.cat([*pairs, torch.stack([length, middle.abs()], 2)], 2)


def build_classifier(name, images, segments):
    """Return a network, and its inputs for all the images."""
    if name == "cnn":
        x = torch.cat([F.avg_pool2d(part[:, None] / 255, 2) for part in images.split(4096)])
        layers = [nn.Conv2d(1, 32, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()]
        layers += [nn.Conv2d(32, 64, 5, padding=2), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()]
        network = nn.Sequential(*layers, nn.Linear(64 * 14**2, 128), nn.ReLU(), nn.Linear(128, 10))
        return network.to(memory_format=torch.channels_last), (x - x.mean()) / x.std()
    x = (compute_set_features if name == "set" else compute_stream_features)(segments)
    flat = x.flatten(0, -2)
    x = (x - flat.mean(0)) / flat.std(0)
    if name == "set":
        return SetClassifier(), x
    hidden = (nn.Linear(x.shape[1], 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU())
    return nn.Sequential(*hidden, nn.Linear(100, 10)), x


def detect_all_segments(images):
    return list(map_in_parallel(detect_segments, images.cpu().numpy()))


class Benchmark:
    """Each method named `run_<part>` is one part of the command line."""

    def __init__(self, options):
        self.options, self.device = options, options.device

    def train_classifier(
        self, name, images, detected, count, labels, train, test, epochs, batch=BATCH_SIZE
    ):
        """Return the test error after the last epoch, and the seconds that an epoch takes."""
        torch.manual_seed(0)
        segments = torch.tensor(
            np.array([normalise_segments(drawing, count) for drawing in detected])
        ).float()
        network, x = build_classifier(name, images, segments.to(self.device))
        labels, train, test = (
            torch.tensor(a).long().to(self.device) for a in (labels, train, test)
        )
        network.to(self.device)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
        steps = epochs * math.ceil(len(train) / batch)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps)
        start = time.monotonic()
        for _ in range(epochs):
            for rows in train[torch.randperm(len(train))].split(batch):
                optimiser.zero_grad()
                with torch.autocast(self.device, torch.bfloat16, has_bfloat16(self.device)):
                    loss = F.cross_entropy(network(x[rows]), labels[rows])
                loss.backward()
                optimiser.step()
                schedule.step()
        with torch.no_grad():
            predictions = torch.cat([network(x[rows]).argmax(1) for rows in test.split(1024)])
        return float((predictions != labels[test]).float().mean()), (
            time.monotonic() - start
        ) / epochs

    def get_cached_result(self, key, measure):
        """Return the result of `measure`, which is stored in the directory under `key`."""
        options = self.options
        path = options.directory / f"classified-{key}-{options.fraction:g}-{options.images}.json"
        if not path.exists():
            path.write_text(json.dumps(measure()))
        print(key, result := json.loads(path.read_text()), flush=True)
        return result

    def transform_digits(self, level):
        """Return the task for `train_classifier`: MNIST, with each digit transformed once."""
        dataset = load_mnist(self.options.data, self.options.directory)
        rng = np.random.default_rng(0)
        chosen = np.sort(rng.permutation(len(dataset))[: self.options.images])
        originals = torch.from_numpy(dataset.read_images(chosen)).to(self.device)
        size, rotation, right, down = rng.random((4, len(chosen)))
        scale = level + (1 - level) * size
        inverse = np.exp(1j * np.pi * (1 - level) * (2 * rotation - 1)) / scale
        shift = inverse * (1 - scale) * (2 * right - 1 + 1j * (2 * down - 1))
        maps = [[inverse.real, -inverse.imag, shift.real], [inverse.imag, inverse.real, shift.imag]]
        maps = torch.tensor(np.moveaxis(maps, 2, 0)).float().to(self.device)
        parts = []
        for matrices, part in zip(maps.split(2048), originals.split(2048), strict=True):
            grid = F.affine_grid(matrices, [len(part), 1, SIDE, SIDE], align_corners=False)
            warped = F.grid_sample(part[:, None].float(), grid, "bicubic", align_corners=False)
            parts.append(warped[:, 0].clamp(0, 255).round().byte())
        images = torch.cat(parts)
        splits = (np.flatnonzero(np.isin(chosen, split)) for split in (dataset.train, dataset.test))
        return images, detect_all_segments(images), 30, dataset.labels[chosen], *splits

    def measure_errors(self, task, epochs, names=MODELS):
        epochs = math.ceil(epochs * self.options.fraction)
        return {
            name: self.train_classifier(name, *task, epochs, self.choose_batch_size(task))[0]
            for name in names
        }

    @staticmethod
    def choose_batch_size(task):
        """Return a smaller batch for few images, so that an epoch has enough steps."""
        return int(np.clip(len(task[4]) // 200, 32, BATCH_SIZE))

    def measure_level(self, level):
        return self.get_cached_result(
            f"mnist{level}", lambda: self.measure_errors(self.transform_digits(level), EPOCHS)
        )

    def run_strongest(self):
        """Measure the error, seconds per epoch and epochs: at equal epochs and at equal time."""

        def measure_models():
            task, epochs = (
                self.transform_digits(LEVELS[0]),
                math.ceil(EPOCHS * self.options.fraction),
            )
            results = {
                name: (*self.train_classifier(name, *task, epochs), epochs) for name in MODELS
            }
            for name in ("streams", "set"):
                longer_epochs = min(
                    round(epochs * results["cnn"][1] / results[name][1]), MAX_EPOCHS
                )
                results[f"{name}, longer"] = (
                    *self.train_classifier(name, *task, longer_epochs),
                    longer_epochs,
                )
            return results

        self.get_cached_result("strongest", measure_models)

    def run_mnist(self):
        rows, figure = [self.measure_level(level) for level in LEVELS], Figure(layout="constrained")
        axes = figure.subplots()
        for name in rows[0]:
            axes.plot(LEVELS, [100 * row[name] for row in rows], "o-", label=name)
        axes.set(xlabel="level (1 is MNIST itself)", ylabel="test error (%)", ylim=(0, None))
        axes.legend()
        save_figure(figure, self.options.directory / "classification.png")

    def run_batches(self):
        task, sizes = self.transform_digits(LEVELS[0]), (64, 256, 1024)
        axes = Figure(layout="constrained").subplots()
        for name in MODELS:
            seconds = [self.train_classifier(name, *task, 1, size)[1] for size in sizes]
            print(f"{name}, seconds an epoch in batches of {sizes}:", np.round(seconds, 2))
            axes.loglog(sizes, seconds, "o-", label=name)
        axes.set(xlabel="batch size", ylabel=f"seconds an epoch on {self.device}")
        axes.legend()
        save_figure(axes.figure, self.options.directory / "batches.png")

    def run_svhn(self):
        directory = self.options.data / "svhn"
        files = [loadmat(next(directory.glob(f"{split}*.mat"))) for split in ("train", "test")]
        grey = np.concatenate([np.moveaxis(f["X"], 3, 0) @ [0.299, 0.587, 0.114] for f in files])
        labels = np.concatenate([file["y"].ravel() % 10 for file in files])  # 10 stands for zero.
        larger = F.interpolate(torch.tensor(grey[:, None]).float(), SIDE, mode="bicubic")[:, 0]
        images, first_test = larger.clamp(0, 255).byte().to(self.device), len(files[0]["y"])
        detected, test = detect_all_segments(images), np.arange(first_test, len(labels))
        train = np.flatnonzero(
            [len(drawing) >= MIN_SEGMENT_COUNT for drawing in detected[:first_test]]
        )
        print(f"SVHN: {len(train)} of {first_test} training images kept, {len(test)} for test")
        for count in (30, 45, 60):
            task = images, detected, count, labels, train, test
            names = MODELS if count == 30 else MODELS[:2]  # The CNN reads no segments.
            self.get_cached_result(
                f"svhn{count}", partial(self.measure_errors, task, 3 * EPOCHS, names)
            )


if __name__ == "__main__":
    options = parse_arguments(__doc__, Benchmark)
    for part in options.parts:
        getattr(Benchmark(options), f"run_{part}")()
