"""The files from which the best rotor of a sheet study is built."""

import logging

from shapeopt.cad.fabrication import FabricationConfig
from shapeopt.cad.fabrication.export import write_fabrication_files
from shapeopt.errors import InputError, RunError
from shapeopt.geometry.repair import Repair
from shapeopt.outputs import OutputDirectory
from shapeopt.problems.rotor.config import RotorStudy
from shapeopt.problems.rotor.site import DEFAULT_HEIGHT
from shapeopt.problems.sheet_files import write_sheet_files
from shapeopt.study.outcome import Outcome

FABRICATION_DIRECTORY = "fabrication"

log = logging.getLogger(__name__)


def write_run_fabrication(
    study: RotorStudy, outcome: Outcome, repair: Repair, outputs: OutputDirectory
) -> None:
    """Write the bend table and `fabrication/` of the best design, in the user's direction.

    If they cannot be written, the cause is logged and the run's other outputs stand.
    """
    assert outcome.best
    turbine, rotor = study.turbine, outcome.best.scored_shape
    write_sheet_files(outcome, repair, outputs, turbine.max_radii)
    construction = turbine.model_dump(exclude={"end_plates", "plate_diameter"})
    try:
        result = write_fabrication_files(
            rotor.mirrored() if outcome.export_transform.mirrored else rotor,
            outputs,
            FabricationConfig(**construction, shaft=repair.shaft or None),
            height=study.geometry.height or DEFAULT_HEIGHT,
            end_plates=turbine.end_plates,
            plate_diameter=turbine.plate_diameter,
            min_bend_radius=repair.min_bend_radius,
            prefix=f"{FABRICATION_DIRECTORY}/",
        )
    except (InputError, RunError) as error:
        log.warning("No fabrication files were written: %s", error)
        return
    for note in result.notes:
        log.warning("%s: %s.", FABRICATION_DIRECTORY, note)
