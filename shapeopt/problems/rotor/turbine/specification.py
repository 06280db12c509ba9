"""A turbine and its site in SI units, with every default resolved and every file read."""

import re
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from shapeopt.cad.fabrication.config import PLATE_DIAMETER_RATIO
from shapeopt.errors import InputError
from shapeopt.problems.rotor.turbine.config import (
    DEFAULT_SURVIVAL_SPEED,
    GeneratorTable,
    SiteTable,
    TurbineTable,
)
from shapeopt.problems.rotor.turbine.csv_table import read_csv_table
from shapeopt.problems.rotor.turbine.wind import WindDistribution, build_wind_distribution
from shapeopt.units import parse_positive_length
from shapeopt_surrogates.operating_point import FLUIDS, OperatingPoint

MAX_ASPECT_RATIO = 50.0
DENSITY_RANGE = (0.4, 1.5)
"""Bounds on a site's density, relative to the fluid's standard density."""

type TorqueCurve = tuple[tuple[float, float], ...]


class TurbineSpecification(BaseModel):
    """Everything beyond the section that a turbine's results depend on. Lengths are in metres.

    Attributes:
        diameter: Swept diameter.
        height: Total blade height of all stages.
        shaft_diameter: Diameter of the solid steel shaft; 0 if it is not known.
        stage_count: Number of stages.
        stage_angle: Angle between stages in degrees; None for even spacing.
        material_density: Of the blades and plates, in kg/m^3.
        plate_thickness: None for the blades' mean thickness.
        plate_diameter: Diameter of the two plates of each stage.
        fluid: A key of `FLUIDS`.
        fluid_density: In kg/m^3.
        wind: The annual distribution of speed.
        turbulence_intensity: Of the gusts that the rotor's speed does not follow.
        survival_speed: In m/s.
        torque_curve: (rpm, N m) of the load, by rising rpm; empty for an ideal controller.
        efficiency: Of the generator, or None if it is not known.
        cogging_torque: In N m.
    """

    model_config = ConfigDict(frozen=True)

    diameter: float
    height: float
    shaft_diameter: float
    stage_count: int
    stage_angle: float | None
    material_density: float
    plate_thickness: float | None
    plate_diameter: float
    fluid: str
    fluid_density: float
    wind: WindDistribution
    turbulence_intensity: float
    survival_speed: float
    torque_curve: TorqueCurve
    efficiency: float | None
    cogging_torque: float

    def get_operating_point(self, speed: float) -> OperatingPoint:
        """Return the rotor in a steady stream of `speed` m/s."""
        return OperatingPoint(speed, self.diameter, self.fluid, self.height, self.fluid_density)

    def list_stage_angles(self, symmetry_order: int) -> list[float]:
        """Return the rotation of each stage in degrees, from the bottom up."""
        even_step = 360 / (symmetry_order * self.stage_count)
        step = even_step if self.stage_angle is None else self.stage_angle
        return [index * step for index in range(self.stage_count)]


def build_specification(
    site: SiteTable,
    turbine: TurbineTable,
    generator: GeneratorTable,
    *,
    diameter: float,
    height: float,
    shaft_diameter: float = 0.0,
    fluid: str = "air",
) -> TurbineSpecification:
    """Resolve a study's tables for a rotor of `diameter`, `height` and `shaft_diameter` metres.

    Raises:
        InputError: If a file cannot be used, or the values are inconsistent.
    """
    if not 1 / MAX_ASPECT_RATIO <= height / diameter <= MAX_ASPECT_RATIO:
        raise InputError(
            f"`height` is {height:g} m for a diameter of {diameter:.4g} m: give it with its "
            'unit, such as "1200 mm"'
        )
    standard_density = FLUIDS[fluid].density
    density = site.density or standard_density
    if not DENSITY_RANGE[0] <= density / standard_density <= DENSITY_RANGE[1]:
        raise InputError(
            f"site.density = {density:g} kg/m^3 does not fit {fluid}, whose standard density is "
            f"{standard_density:g}: check it and `fluid`"
        )
    if fluid != "air" and site.survival_speed is None:
        raise InputError(f"a site in {fluid} needs `survival_speed`, its highest speed in m/s")
    wind = build_wind_distribution(site)
    survival_speed = site.survival_speed or DEFAULT_SURVIVAL_SPEED
    if survival_speed <= wind.mean_speed:
        raise InputError(
            f"`survival_speed` {survival_speed:g} m/s is not above the mean speed of "
            f"{wind.mean_speed:.3g} m/s"
        )
    plate_thickness, plate_diameter = None, PLATE_DIAMETER_RATIO * diameter
    if turbine.end_plates is not None:
        plate_thickness = parse_positive_length("turbine.end_plates", turbine.end_plates, "m")
    if turbine.plate_diameter is not None:
        plate_diameter = parse_positive_length(
            "turbine.plate_diameter", turbine.plate_diameter, "m"
        )
    if (plate_thickness or 0) > diameter / 4 or not diameter < plate_diameter <= 3 * diameter:
        raise InputError(
            f"turbine.end_plates = {turbine.end_plates!r} and turbine.plate_diameter = "
            f"{turbine.plate_diameter!r} do not fit a rotor of {diameter:.4g} m: give them with "
            'their unit, such as "3 mm"'
        )
    if curve_file := generator.torque_curve_file:
        torque_curve = _sort_torque_curve(read_torque_curve(curve_file), str(curve_file))
    else:
        torque_curve = generator.torque_curve
        torque_curve = torque_curve and _sort_torque_curve(torque_curve, "generator.torque_curve")
    return TurbineSpecification(
        diameter=diameter,
        height=height,
        shaft_diameter=shaft_diameter,
        stage_count=turbine.stages,
        stage_angle=turbine.stage_angle,
        material_density=turbine.density,
        plate_thickness=plate_thickness,
        plate_diameter=plate_diameter,
        fluid=fluid,
        fluid_density=density,
        wind=wind,
        turbulence_intensity=site.turbulence_intensity,
        survival_speed=survival_speed,
        torque_curve=torque_curve,
        efficiency=generator.efficiency,
        cogging_torque=generator.cogging_torque,
    )


def read_torque_curve(path: Path) -> TorqueCurve:
    """Read (rpm, N m) pairs from a CSV file with those headings, or from two bare columns.

    Raises:
        InputError: If a column is missing or has other units, or a value is missing or negative.
    """
    table = read_csv_table(path, "torque curve", lambda heading: "torque" in heading.casefold())
    headings = [heading.casefold() for heading in table.headings]
    columns = table.numeric_columns
    if headings:
        patterns = (r"rpm|(1|r|rev) ?/ ?min|min\^?-1", "torque")
        columns = [i for p in patterns for i, text in enumerate(headings) if re.search(p, text)]
    if len(columns) != 2 or (headings and "torque" not in headings[columns[1]]):
        actual = ", ".join(map(repr, table.headings)) or f"{len(columns)} columns without a header"
        raise InputError(f"{path} needs one column rpm and one column torque, but has {actual}")
    unit = re.sub(r"[^a-z]", "", headings[columns[1]].partition("torque")[2]) if headings else ""
    if re.search("lb|oz|kg|mn|kn|cm|mm", unit):
        raise InputError(f"{path}: the column {table.headings[columns[1]]!r} must be in N m")
    rpm_cells = [cell for _, cells in table.rows for cell in cells[columns[0] : columns[0] + 1]]
    grouped = [cell for cell in rpm_cells if re.fullmatch(r"[1-9]\d?[.,]\d{3}", cell)]
    if grouped and not any(re.match(r"0[.,]|\d{3,}[.,]", cell) for cell in rpm_cells):
        raise InputError(f"{path}: write the rpm {grouped[0]!r} without a thousands separator")
    pairs = []
    rows = zip(
        table.iterate_column(columns[0], "rpm"),
        table.iterate_column(columns[1], "torque"),
        strict=True,
    )
    for (line_number, rpm), (_, torque) in rows:
        if rpm is None and torque is None:
            continue
        if rpm is None or torque is None or min(rpm, torque) < 0:
            raise InputError(
                f"{path}, line {line_number}: rpm and torque must both be given, and not negative"
            )
        pairs.append((rpm, torque))
    return tuple(pairs)


def _sort_torque_curve(curve: TorqueCurve, source: str) -> TorqueCurve:
    """Return a curve that is given by rising or falling rpm, by rising rpm."""
    speeds = [rpm for rpm, _ in curve]
    if len(curve) < 2 or speeds not in (sorted(set(speeds)), sorted(set(speeds), reverse=True)):
        listed = ", ".join(f"{rpm:g}" for rpm in speeds[:20])
        raise InputError(f"{source} needs two or more points in order of rpm, but has rpm {listed}")
    return tuple(sorted(curve))
