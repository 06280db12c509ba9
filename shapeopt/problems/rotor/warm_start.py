"""The rotor from which a search at a site starts.

A sweep costs about twenty single solves, so exploring from random genomes would take most of the
budget. `warm_start.wkt` is `examples/champion.wkt` with fewer points: the result of the default
study, which maximises Cp at one tip-speed ratio.
"""

import logging
from dataclasses import replace
from pathlib import Path

import shapely

from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.shape import Shape
from shapeopt.problems.records import DesignSpace
from shapeopt.problems.rotor import DEFAULT_SYMMETRY
from shapeopt.problems.rotor.alignment import list_encoder_poses
from shapeopt.protocols import InvertibleEncoding
from shapeopt.study.plan import Plan

WARM_START_ROTOR = Path(__file__).with_name("warm_start.wkt")
MAX_RECONSTRUCTION_ERROR = 0.1
"""Hausdorff distance over diameter above which an encoding does not hold that rotor."""

log = logging.getLogger(__name__)


def add_warm_start(plan: Plan, space: DesignSpace) -> Plan:
    """Sample the first generation around the shipped rotor, if the encoding can represent it."""
    encoding = plan.encoding
    if plan.problem.repair.symmetry != DEFAULT_SYMMETRY or not isinstance(
        encoding, InvertibleEncoding
    ):
        return plan
    rotor = Shape.of(shapely.from_wkt(WARM_START_ROTOR.read_text(encoding="utf-8")))
    poses = list_encoder_poses(rotor, space.decode_example(), DEFAULT_SYMMETRY)
    genomes = encoding.encode(poses)
    errors = [
        1.0 if decoded.is_empty else compute_deviation(pose, decoded) / (2 * pose.swept_radius)
        for pose, decoded in zip(poses, encoding.decode(genomes), strict=True)
    ]
    if min(errors) > MAX_RECONSTRUCTION_ERROR:
        return plan
    log.info("Starting from the best rotor shipped with shapeopt (site.warm_start).")
    return replace(
        plan,
        starts=replace(plan.starts, seed_genomes=(genomes[errors.index(min(errors))],)),
        search_config=replace(plan.search_config, exploration=0),
    )
