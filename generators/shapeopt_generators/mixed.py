"""The named mixtures of rotor families."""

from shapeopt.dataset.families import Mixture
from shapeopt.protocols import Family
from shapeopt_generators.classic import Bach, Benesh, Elliptical, Semicircular
from shapeopt_generators.freeform import FreeForm


def make_classic_family() -> Mixture:
    """Return a uniform mixture of semicircular, elliptical, Bach and Benesh rotors."""
    members: dict[str, Family] = {
        "semicircular": Semicircular(),
        "elliptical": Elliptical(),
        "bach": Bach(),
        "benesh": Benesh(),
    }
    return Mixture(members)


def make_freeform_family() -> Mixture:
    """Return rotors with one to three blades a side, weighted to offset the rejection rate."""
    members = {"one": FreeForm(1), "two": FreeForm(2), "three": FreeForm(3)}
    return Mixture(members, weights=(1, 14, 32))


def make_mixed_family() -> Mixture:
    """Return the mixture of classic and free-form rotors on which the shipped model is trained."""
    return Mixture(
        {"classic": make_classic_family(), "freeform": make_freeform_family()}, weights=(1, 36)
    )
