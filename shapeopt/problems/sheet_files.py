"""Writes the bending files of a run whose designs are made of sheet."""

import logging

from shapeopt.cad.sheet_metal import fit_sheet, write_sheet
from shapeopt.cad.tangent_arcs import MAX_ARC_COUNT
from shapeopt.errors import InputError
from shapeopt.geometry.repair import Repair
from shapeopt.outputs import OutputDirectory
from shapeopt.study.outcome import Outcome

log = logging.getLogger(__name__)


def write_sheet_files(
    outcome: Outcome, repair: Repair, outputs: OutputDirectory, max_radii: int = MAX_ARC_COUNT
) -> None:
    """Write the centre lines, bend table and template of the best design, without its shaft.

    Args:
        outcome: A run with a best design.
        repair: The run's repair.
        outputs: The run's directory.
        max_radii: Maximum number of arcs in a blade. The default follows any scored shape closely.
    """
    assert outcome.best
    blades = repair.remove_shaft(outcome.best.scored_shape)
    blades = blades.mirrored() if outcome.export_transform.mirrored else blades
    try:
        sheet = fit_sheet(blades, repair.min_bend_radius, max_radii)
        with outputs.stage_files() as directory:
            write_sheet(sheet, directory / "best.dxf")
    except InputError as error:
        log.warning("No bend table was written: %s", error)
