"""The encoders' targets, the gain from recursion, and the tables of the RRAE paper.

    python benchmarks/encoders.py accuracy recursion_steps table3 --directory results
    python benchmarks/encoders.py table1 table2_28 table2_512 --mnist IDX --directory results

Each trained model is kept in the directory, so the same command resumes after an interruption.
`--fraction 0.1` shortens every training to a tenth. The paper's Figure 4 is the picture beside
each model, and `shapeopt compare compression` draws its Figure 5.
"""

import argparse
import math
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from main_job import measure_process

from shapeopt import generate_dataset, load_dataset, train_encoder
from shapeopt.networks.model import Model
from shapeopt.networks.scoring import iterate_chunks, score_model, select_test_indices
from shapeopt.networks.serialization import describe_model

# The paper's figures by the length of z, for T = 1, 2, ...
VAE_MSE = {
    2: (0.039362, 0.037122, 0.036552, 0.037878),
    5: (0.025071, 0.024199, 0.023470, 0.023040),
    10: (0.015637, 0.014536, 0.014621, 0.014175),
}
CVAE_MSE = {
    2: (0.033084, 0.031937, 0.031546, 0.031456),
    5: (0.021242, 0.020755, 0.020561, 0.020649),
    10: (0.013968, 0.013009, 0.012842, 0.012852),
}
MNIST28_L1 = {1: (0.07645, 0.07895), 2: (0.06544, 0.06358, 0.06425)}
MNIST512_NMS = {50: (2.851, 1.800, 1.534), 100: (1.399, 0.4281)}
ROTOR_NMS = {
    2: (5.069, 3.665, 4.910),
    3: (0.7347, 0.2983, 0.2591),
    4: (0.2821, 0.05777, 0.04142),
    5: (0.2081, 0.04240, 0.02815),
}
PAPER_EPOCHS = 300
MIXED_OPTIONS = {"model": "strokes", "symmetry": 2, "max_symmetry": 3, "latent": 25}


class Benchmark:
    """Each public method named `run_<part>` is one part of the command line."""

    def __init__(self, arguments):
        self.arguments, self.directory = arguments, arguments.directory

    def get_dataset(self, name):
        """Return `mnist28`, `mnist512` or the dataset of a family, generating it on first use."""
        path = self.directory / f"{name}.h5"
        if path.exists():
            return load_dataset(path)
        if not name.startswith("mnist"):
            return generate_dataset(path, family=name, count=self.arguments.images)
        if not self.arguments.mnist:
            raise SystemExit(f"{name} needs --mnist")
        options = {"size": 512, "binarise": True} if name == "mnist512" else {}
        return generate_dataset(
            path, sources=self.arguments.mnist, count=self.arguments.images, **options
        )

    def train_model(self, dataset_name, *, epochs=None, minutes=None, **options):
        """Return the path of a trained model, and the `training` record of its file."""
        arguments = self.arguments
        if epochs:
            options["epochs"] = math.ceil(epochs * arguments.fraction)
        else:
            options["minutes"] = minutes * arguments.fraction
        options |= {"batch": arguments.batch} if arguments.batch else {}
        name = "-".join([dataset_name, *(f"{k}{v}" for k, v in sorted(options.items()))])
        path = self.directory / f"{name}.safetensors"
        if not path.exists():
            common = {"device": arguments.device, "test_images": arguments.test_images}
            train_encoder(self.get_dataset(dataset_name), path, **common, **options)
        return path, describe_model(path)["training"]

    def print_table(self, title, paper, measure, dataset_name, epochs, **options):
        print(f"\n{title}\n  z  T     paper      ours  gain on T = 1: paper    ours  epochs")
        for latent, row in paper.items():
            if self.arguments.latent and latent not in self.arguments.latent:
                continue
            errors = []
            for T, paper_error in enumerate(row, 1):
                path, training = self.train_model(
                    dataset_name, epochs=epochs, latent=latent, T=T, **options
                )
                errors.append(measure(path, training))
                print(
                    f"{latent:3}{T:3}{paper_error:10.4g}{errors[-1]:10.4g}"
                    f"{1 - paper_error / row[0]:22.1%}{1 - errors[-1] / errors[0]:8.1%}"
                    f"{training['epochs']:8.0f}",
                    flush=True,
                )

    def measure_sampled_mse(self, path, training=None):
        """Return the test MSE with z sampled, as in the paper's code."""
        model, dataset = Model.load(path), self.get_dataset("mnist28")
        model.network.train()
        total = sum(
            float(((model.run_trials(x, labels)[-1][0][:, 0].numpy() - x / 255) ** 2).sum())
            for x, labels in iterate_chunks(dataset, dataset.test)
        )
        return total / len(dataset.test) / dataset.frame.size**2

    def run_table1(self):
        for model, paper in (("vae", VAE_MSE), ("cvae", CVAE_MSE)):
            title = f"Table 1, {model}: test MSE"
            self.print_table(title, paper, self.measure_sampled_mse, "mnist28", 10, model=model)

    def run_pair(self):
        """Train Table 1's VAE with z = 5 for as long as the paper does."""
        for T in (1, 3):
            path, _ = self.train_model("mnist28", epochs=PAPER_EPOCHS, latent=5, T=T, model="vae")
            print(f"T = {T}: MSE {self.measure_sampled_mse(path):.6f}, paper {VAE_MSE[5][T - 1]}")

    def run_table2_28(self):
        title = "Table 2, MNIST28, the paper's network: test L1"
        measure = partial(get_test_error, "l1")
        self.print_table(title, MNIST28_L1, measure, "mnist28", 5, model="pixel", norm="group")

    def run_table2_512(self):
        """Train one model on MNIST512 at z = 50, and score each of its trials."""
        path, training = self.train_model("mnist512", minutes=60, latent=50, width=64, T=3)
        print(
            f"MNIST512, paper {MNIST512_NMS[50]}:",
            self.format_trials(path, "mnist512"),
            training["epochs"],
            "epochs",
        )

    def run_table3(self):
        title = "Table 3, the field network, on our drawings of the paper's rotors: test NMS"
        self.print_table(title, ROTOR_NMS, partial(get_test_error, "nms"), "parabolic", 100)

    def run_pixel(self):
        """Train the paper's network for equal epochs. At 512 pixels this needs a GPU."""
        for T in self.arguments.trials:
            path, training = self.train_model("parabolic", epochs=PAPER_EPOCHS, model="pixel", T=T)
            print(
                f"pixel, T = {T}: NMS {self.format_trials(path, 'parabolic')} after "
                f"{training['epochs']:.0f} epochs, {training['seconds']:.0f} s; "
                f"paper {ROTOR_NMS[5][T - 1]}",
                flush=True,
            )

    def run_recursion_steps(self):
        self.compare_trial_counts("mixed", MIXED_OPTIONS | {"epochs": 60})

    def run_recursion_time(self):
        self.compare_trial_counts("mixed", MIXED_OPTIONS | {"minutes": 1})

    def run_recursion_parabolic(self):
        self.compare_trial_counts("parabolic", {"minutes": 10})

    def compare_trial_counts(self, dataset_name, options):
        for seed in self.arguments.seeds:
            for T in self.arguments.trials:
                _, training = self.train_model(dataset_name, T=T, seed=seed, **options)
                print(
                    f"{dataset_name} {options}, seed {seed}, T = {T}: {training['steps']:,} steps, "
                    f"{training['seconds']:.0f} s, NMS {training['test']['nms']:.4g}",
                    flush=True,
                )

    def format_trials(self, path, dataset_name):
        """Return the test NMS after each trial of a model."""
        model, dataset = Model.load(path), self.get_dataset(dataset_name)
        model.network.to(model.header.training["device"])
        indices = select_test_indices(dataset, self.arguments.test_images)
        trial_indices = range(model.header.config.T)
        return ", ".join(
            f"{score_model(model, dataset, indices, trial_index=t).nms:.4g}" for t in trial_indices
        )

    def run_accuracy(self):
        """Train with no option changed, on the default dataset and on thick shapes with holes."""
        for name in ("parabolic", "extrusion"):
            _, training = self.train_model(name, minutes=10)
            print(name, {key: training[key] for key in ("device", "epochs", "test")}, flush=True)

    def run_devices(self):
        """Print the training speed of every model on the selected device."""
        for model in ("field", "strokes", "vsvae", "pixel", "vae", "cvae"):
            name = "mnist28" if model in ("vae", "cvae") else "parabolic"
            options = {"symmetry": 2} if model == "strokes" else {}
            _, training = self.train_model(name, minutes=0.2, model=model, **options)
            rate = training["steps"] * training["batch"] / training["seconds"]
            print(f"{model} on {training['device']}: {rate:,.0f} images a second", flush=True)

    def run_memory(self):
        """Print the peak memory of a short training, on the default dataset and on ten copies."""
        original, tenfold = self.get_dataset("parabolic").path, self.directory / "tenfold.h5"
        with h5py.File(original) as source, h5py.File(tenfold, "w") as copy:
            images = source["images"]
            copy.attrs.update(source.attrs)
            copy["split"] = np.tile(source["split"], 10)
            shape = (10 * len(images), *images.shape[1:])
            copies = copy.create_dataset_like("images", images, shape=shape)
            for index in range(len(copies)):
                _, chunk = images.id.read_direct_chunk((index % len(images), 0, 0))
                copies.id.write_direct_chunk((index, 0, 0), chunk)
        for path in (original, tenfold):
            command = f"-m shapeopt train-encoder --minutes 0.2 --test-images 32 --data {path.name}"
            peak = measure_process((*command.split(), "--force"), self.directory)[1]
            print(f"{len(load_dataset(path)):,} images: {peak:,.0f} MB", flush=True)
        tenfold.unlink()


def get_test_error(name, path, training):
    return training["test"][name]


if __name__ == "__main__":
    parts = [name.removeprefix("run_") for name in vars(Benchmark) if name.startswith("run_")]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--directory", type=Path, required=True)
    parser.add_argument("--mnist", type=Path, help="the directory of MNIST's idx files")
    parser.add_argument("--fraction", type=float, default=1.0, help="of each training's length")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--test-images", type=int, help="default: all")
    parser.add_argument("--images", type=int, help="in a new dataset; default: all")
    parser.add_argument("--batch", type=int, help="default: each model's own")
    parser.add_argument("--latent", type=int, nargs="+", help="the rows of a table to run")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="for recursion")
    parser.add_argument("--trials", type=int, nargs="+", default=[1, 3], help="the values of T")
    arguments = parser.parse_args()
    for part in arguments.parts:
        getattr(Benchmark(arguments), f"run_{part}")()
