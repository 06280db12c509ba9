"""The names, labels and units of a turbine's metrics."""

from shapeopt.protocols import Metric

ANNUAL_ENERGY = "annual_energy_kwh"
LOAD_CASES = {"parked": "Parked", "running": "Running", "runaway": "Runaway"}
BEARINGS = {"one_bearing": "one bearing", "two_bearings": "two bearings"}

ENERGY_METRICS = (
    Metric(ANNUAL_ENERGY, "Annual shaft energy in 2D", "kWh"),
    Metric(f"{ANNUAL_ENERGY}_error", "Numerical uncertainty of that energy", "kWh"),
    Metric("ideal_energy_kwh", "Annual shaft energy with an ideal load", "kWh"),
    Metric("end_loss_factor", "End-loss factor"),
    Metric("net_energy_kwh", "Estimated annual energy after losses", "kWh"),
    Metric("operating_tsr", "Energy-weighted tip-speed ratio"),
    Metric("mean_speed_power_w", "Shaft power at the mean speed", "W"),
    Metric("mean_speed_rpm", "Rotor speed at the mean speed", "rpm"),
)
MASS_METRICS = (
    Metric("mass_kg", "Mass", "kg"),
    Metric("inertia_kg_m2", "Moment of inertia", "kg m^2"),
)
STARTING_METRICS = (
    Metric("static_ct_min", "Minimum static Ct in 2D"),
    Metric("starting_ct", "Minimum static Ct, less the 2D margin"),
    Metric("start_speed", "Start-up speed", "m/s"),
)
RUNAWAY_METRICS = (
    Metric("runaway_tsr", "Runaway tip-speed ratio"),
    Metric("runaway_rpm", "Runaway speed in the survival gust", "rpm"),
    Metric("centrifugal_force_n", "Centrifugal force on a blade at runaway", "N"),
)
STRESS_METRICS = tuple(
    Metric(f"{case}_stress_{key}_mpa", f"{label} stress, {text}", "MPa")
    for case, label in {**LOAD_CASES, "shaft": "Worst shaft"}.items()
    for key, text in BEARINGS.items()
)
LOAD_METRICS = (
    *(
        Metric(f"{case}_{key}_n", f"{label} {text}", "N")
        for case, label in LOAD_CASES.items()
        for key, text in (("force", "mean force"), ("peak_force", "peak force"))
    ),
    Metric("bending_moment_nm", "Worst bending moment, one bearing", "N m"),
    *STRESS_METRICS,
)
TURBINE_METRICS = (
    *ENERGY_METRICS,
    *STARTING_METRICS,
    *RUNAWAY_METRICS,
    *MASS_METRICS,
    *LOAD_METRICS,
)
