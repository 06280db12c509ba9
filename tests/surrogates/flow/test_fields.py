import numpy as np
import pytest
import shapely

from shapeopt.errors import InputError
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import FlowEvaluator, compute_vorticity_frames, vorticity_field

ROTOR = sandia_rotor().rotated(50).scaled(3)


def test_field_has_rotor_as_drawn_and_wake_downstream():
    field = vorticity_field(ROTOR, fidelity="draft")
    assert not shapely.contains_xy(ROTOR.polygons, *field.points.T).any()
    x, magnitude = field.points[:, 0], np.abs(field.vorticity)
    assert magnitude[(x > 3) & (x < 9)].max() > 10 * magnitude[x < -3].max()


def test_frames_follow_the_rotor():
    frames = compute_vorticity_frames(ROTOR, fidelity="draft", frame_count=3, degrees=180)
    assert len(frames) == 3
    for index, frame in enumerate(frames):
        assert not shapely.contains_xy(ROTOR.rotated(60 * index).polygons, *frame.points.T).any()
    assert shapely.contains_xy(ROTOR.polygons, *frames[1].points.T).any()


def test_parked_rotor_has_one_frame():
    with pytest.raises(InputError, match="`frame_count` must be 1"):
        compute_vorticity_frames(ROTOR, FlowEvaluator(tsr=0), frame_count=2)
