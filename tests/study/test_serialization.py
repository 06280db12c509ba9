"""Stored keys are explicit, and later fields do not invalidate stored runs."""

import dataclasses

import pytest

from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.geometry.repair import Repair
from shapeopt.study import serialization
from shapeopt.study.serialization import GEOMETRIC_CONSTRAINT_KEYS, OPTIONAL_KEYS, REPAIR_KEYS


@pytest.mark.parametrize(
    ("record_class", "keys"),
    [(Repair, REPAIR_KEYS), (GeometricConstraints, GEOMETRIC_CONSTRAINT_KEYS)],
)
def test_every_field_has_stored_key_and_defaults_add_none(record_class, keys):
    names = {field.name for field in dataclasses.fields(record_class) if field.compare}
    assert set(keys) <= names <= {*keys, *OPTIONAL_KEYS}
    assert set(serialization.serialise_fields(record_class(), keys)) == set(keys.values())


def test_subclass_field_enters_identity_unless_default():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class TaperedRepair(Repair):
        taper: float = 0.0

    assert "taper" not in serialization.serialise_fields(TaperedRepair(), REPAIR_KEYS)
    assert serialization.serialise_fields(TaperedRepair(taper=2), REPAIR_KEYS)["taper"] == 2
