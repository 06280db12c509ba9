"""The Daedalus airfoil problem of NeuralFoil's benchmarks, after Drela, as a shapeopt study.

Minimise the mean of weight x CD at six lift coefficients, with limits on the pitching moment, the
thickness, the trailing-edge angle and the smoothness. A genome holds the eight upper weights, the
eight lower weights and the leading-edge weight of AeroSandbox's Kulfan parametrisation.
"""

from functools import cache
from pathlib import Path

import numpy as np
import shapely
from scipy.stats import binom

from shapeopt import Shape

LIFT_COEFFICIENTS = np.array([0.8, 1.0, 1.2, 1.4, 1.5, 1.6])
DRAG_WEIGHTS = np.array([5, 6, 7, 8, 9, 10])
REYNOLDS_NUMBERS = 5e5 * (LIFT_COEFFICIENTS / 1.25) ** -0.5
ANGLES = np.linspace(-5, 18, 24)  # In degrees.
WEIGHT_COUNT = 8
STATIONS = (1 - np.cos(np.linspace(0, np.pi, 41))) / 2
CONSTRAINTS = {
    "cl_max": {"min": 1.6},
    "cm_min": {"min": -0.133},
    "confidence_min": {"min": 0.9},
    "thickness_33": {"min": 0.128},
    "thickness_90": {"min": 0.014},
    "trailing_edge_angle": {"min": 6.03},
    "first_upper_weight": {"min": 0.05},
    "first_lower_weight": {"max": -0.05},
    "roughness": {"max": 2.0},
}
EXAMPLE_COUNT = 256


def build_basis(x, is_upper):
    """Return the (len(x), 17) matrix that maps a genome to the ordinates of one surface."""
    bernstein = binom.pmf(np.arange(WEIGHT_COUNT), WEIGHT_COUNT - 1, x[:, None])
    surface, zeros = (np.sqrt(x) * (1 - x))[:, None] * bernstein, np.zeros_like(bernstein)
    leading_edge = x * (1 - x) ** (WEIGHT_COUNT + 0.5)
    return np.column_stack([*((surface, zeros) if is_upper else (zeros, surface)), leading_edge])


OUTLINE_X = np.concatenate([STATIONS[::-1], STATIONS[1:-1]])
OUTLINE_BASIS = np.vstack([build_basis(STATIONS[::-1], True), build_basis(STATIONS[1:-1], False)])
THICKNESS_BASIS = np.subtract(*(build_basis(np.array([0.33, 0.9]), up) for up in (True, False)))


def fit_genome(airfoil):
    """Return the genome of an AeroSandbox airfoil."""
    fit = airfoil.to_kulfan_airfoil(n_weights_per_side=WEIGHT_COUNT)
    return np.r_[fit.upper_weights, fit.lower_weights, fit.leading_edge_weight]


def load_examples(cache_path):
    """Return the genomes of a fixed sample of AeroSandbox's database, without the DAE sections."""
    if not cache_path.exists():
        import aerosandbox

        database = Path(aerosandbox.__file__).parent / "geometry/airfoil/airfoil_database"
        paths = [path for path in sorted(database.glob("*.dat")) if not path.stem.startswith("dae")]
        genomes = []
        for index in np.random.default_rng(0).permutation(len(paths)):
            genome = fit_genome(aerosandbox.Airfoil(paths[index].stem))
            if np.abs(genome).max() < 1 and KulfanEncoding.decode_genome(genome).area:
                genomes.append(genome)
            if len(genomes) == EXAMPLE_COUNT:
                break
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache_path, genomes)
    return np.load(cache_path)


class KulfanEncoding:
    """A genome whose surfaces cross decodes to an empty shape."""

    dimension = 2 * WEIGHT_COUNT + 1
    identity = "kulfan"

    def __init__(self, examples):
        self.examples = examples

    @staticmethod
    def decode_genome(genome):
        outline = shapely.Polygon(np.column_stack([OUTLINE_X, OUTLINE_BASIS @ genome]))
        is_valid = outline.is_valid and outline.exterior.is_ccw
        return Shape.of(outline if is_valid else shapely.Polygon())

    def decode(self, genomes):
        return [self.decode_genome(genome) for genome in genomes]


def compute_roughness(genome):
    return (np.diff(genome[:-1].reshape(2, WEIGHT_COUNT), n=2) ** 2).sum()


@cache
def compute_reference_roughness():
    import aerosandbox

    return compute_roughness(fit_genome(aerosandbox.Airfoil("naca0012")))


def score_airfoil(shape):
    """Return the metrics of a shape that `KulfanEncoding` decoded."""
    return score_genome(np.linalg.lstsq(OUTLINE_BASIS, shape.rings()[0][:, 1])[0])


def score_genome(genome):
    import neuralfoil

    upper, lower = genome[:-1].reshape(2, WEIGHT_COUNT)
    parameters = {
        "upper_weights": upper,
        "lower_weights": lower,
        "leading_edge_weight": genome[-1],
        "TE_thickness": 0.0,
    }

    def solve_polars(angles, reynolds_numbers):
        return neuralfoil.get_aero_from_kulfan_parameters(
            parameters, angles, reynolds_numbers, model_size="large"
        )

    grid = np.meshgrid(ANGLES, REYNOLDS_NUMBERS)
    polars = solve_polars(grid[0].ravel(), grid[1].ravel())["CL"].reshape(grid[0].shape)
    angles = [
        np.interp(
            target, np.maximum.accumulate(polar[: polar.argmax() + 1]), ANGLES[: polar.argmax() + 1]
        )
        for target, polar in zip(LIFT_COEFFICIENTS, polars, strict=True)
    ]
    points = solve_polars(np.array(angles), REYNOLDS_NUMBERS)
    thickness_33, thickness_90 = THICKNESS_BASIS @ genome
    return {
        "weighted_cd": np.mean(DRAG_WEIGHTS * points["CD"]),
        "cl_max": polars[-1].max(),
        "cm_min": points["CM"].min(),
        "confidence_min": points["analysis_confidence"].min(),
        "thickness_33": thickness_33,
        "thickness_90": thickness_90,
        "trailing_edge_angle": np.degrees(np.arctan(upper[-1]) - np.arctan(lower[-1])),
        "first_upper_weight": upper[0],
        "first_lower_weight": lower[0],
        "roughness": compute_roughness(genome) / compute_reference_roughness(),
    }
