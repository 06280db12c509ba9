"""Finds a family of shapes by its name."""

from collections.abc import Sequence
from importlib.metadata import entry_points
from pkgutil import resolve_name

from shapeopt.dataset.families import Mixture
from shapeopt.errors import make_unknown_name_error
from shapeopt.problems.registry import list_problem_classes
from shapeopt.protocols import Family

ENTRY_POINT_GROUP = "shapeopt.families"
SECTION_FAMILIES = {
    "beam": "shapeopt_generators.beams:FreeBeam",
    "i-beam": "shapeopt_generators.beams:IBeam",
    "hollow-beam": "shapeopt_generators.beams:HollowBeam",
    "extrusion": "shapeopt_generators.beams:Extrusion",
}
"""The built-in families that belong to no problem. Each factory takes no arguments."""


def list_families() -> dict[str, str]:
    """Return `module:factory` of every built-in and plug-in family, by name."""
    targets = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    for definition in reversed(list_problem_classes()):
        targets |= definition.families
    return targets | SECTION_FAMILIES


def make_family(names: str | Family | Sequence[str | Family]) -> Family:
    """Create a family.

    Args:
        names: A name or a family. Several, or `a+b`, give a mixture in equal parts.

    Raises:
        InputError: If a name is unknown.
    """
    members = _list_members(names)
    if len(members) > 1:
        return Mixture({get_family_name(member): make_family(member) for member in members})
    (name,) = members
    if not isinstance(name, str):
        return name
    targets = list_families()
    if (target := targets.get(name) or targets.get(name.lower())) is None:
        raise make_unknown_name_error("family", name, targets)
    family: Family = resolve_name(target)()
    return family


def get_family_name(names: str | Family | Sequence[str | Family]) -> str:
    """Return the name, such as `a+b`, that identifies a family. An object's is its class name."""
    return "+".join(m if isinstance(m, str) else type(m).__name__ for m in _list_members(names))


def _list_members(names: str | Family | Sequence[str | Family]) -> list[str | Family]:
    if isinstance(names, str):
        return [name.strip() for name in names.split("+")]
    if isinstance(names, Sequence):
        return [member for name in names for member in _list_members(name)]
    return [names]
