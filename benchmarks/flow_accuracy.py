"""Compare the flow solver with exact solutions, measurements and OpenFOAM.

python benchmarks/flow_accuracy.py {canonical,lifting,refinement,blind,tunnel,static}
python benchmarks/flow_accuracy.py tuning --data DIRECTORY

Only `tuning` needs files from outside the repository: DIRECTORY holds the rotors that the
resolutions were chosen on, as NAME.wkt, and openfoam.csv with the columns name and cp.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from shapeopt import evaluate, read_shape
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import LEVELS, FlowEvaluator
from shapeopt_surrogates.flow.canonical import (
    build_flat_plate,
    build_naca_section,
    compute_couette_error,
    compute_freestream_error,
    compute_schoenherr_friction,
    solve_cylinder,
)

BLIND_DIRECTORY = Path(__file__).parent / "data" / "blind-rotors"
# Sheldahl, Blackwell and Feltz 1978, J. Energy 2(3):160, runs 21 and 42: Cp by tip-speed ratio,
# read from the paper's figures by a model and interpolated.
TUNNEL_TWO_BUCKETS = {0.4: 0.159, 0.5: 0.190, 0.6: 0.214, 0.7: 0.229, 0.8: 0.238, 0.9: 0.237}
TUNNEL_TWO_BUCKETS |= {1.0: 0.229, 1.2: 0.213, 1.4: 0.142}
TUNNEL_THREE_BUCKETS = {0.3: 0.102, 0.5: 0.142, 0.7: 0.150, 0.9: 0.142, 1.2: 0.100}
TUNNEL_STATIC_CT = 0.31


def run_canonical(options):
    errors = [compute_couette_error(size) for size in (0.04, 0.02, 0.01, 0.005)]
    print("Couette", np.round(errors, 6), "order", -np.diff(np.log2(np.abs(errors))).round(2))
    for reynolds, angular_velocity in ((40, 0.0), (100, 1.0)):
        wake = solve_cylinder(reynolds, angular_velocity)
        print(f"Cylinder, Re {reynolds}, mesh rotating at {angular_velocity}:", wake)
    for fidelity, resolution in LEVELS.items():
        print(f"Uniform stream, {fidelity}: error {compute_freestream_error(resolution):.1e}")


def print_section(label, incidence_degrees, reynolds, fidelity):
    section = build_naca_section(0.12, incidence_degrees)
    result = FlowEvaluator(0, reynolds).evaluate(section, fidelity)
    cl, cd, cell_count = (result.metrics[name] for name in ("cl", "cd", "cells"))
    print(f"NACA 0012, {label}: Cl {cl:.4f}, Cd {cd:.5f}, {cell_count:.0f} cells", flush=True)


def run_lifting(options):
    for degrees, reynolds in ((0, 2e6), (4, 2e6), (8, 2e6), (10, 6e6)):
        print_section(f"{degrees} degrees, Re {reynolds:g}", degrees, reynolds, "fine")
    for reynolds in (2e6, 1e7):
        drag = FlowEvaluator(0, reynolds).evaluate(build_flat_plate(), "fine").metrics["cd"]
        expected = compute_schoenherr_friction(reynolds)
        print(f"Plate, Re {reynolds:g}: Cf {drag / 2:.5f}, Schoenherr {expected:.5f}", flush=True)


def run_refinement(options):
    """Refine the wall cells of the NACA 0012 at 8 degrees in both directions."""
    fine = LEVELS["fine"]
    for factor in (0.25, 0.5, 1, 2):
        resolution = replace(
            fine.refined(factor),
            first_cell=fine.first_cell / factor,
            max_core_cell_size=fine.max_core_cell_size,
            wake_growth_rate=fine.wake_growth_rate,
        )
        print_section(f"wall cells {1 / factor:g} times as large", 8, 2e6, resolution)


def compare_with_openfoam(cases, options):
    """Solve the rows of `cases` (shape, tsr, reynolds, cp), and print the differences in Cp."""
    table = cases[["reynolds", "cp"]].rename(columns={"cp": "OpenFOAM"})
    figure = Figure((4.5, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.axline((cases.cp.mean(),) * 2, slope=1, color="0.7")
    for fidelity, marker in zip(options.fidelities, "x+o", strict=False):
        results = [
            FlowEvaluator(case["tsr"], case["reynolds"]).evaluate(case["shape"], fidelity)
            for _, case in cases.iterrows()
        ]
        metrics = pd.DataFrame([result.metrics for result in results], cases.index)
        table[fidelity], table[f"+- {fidelity}"] = metrics.cp, metrics.cp_error
        difference = metrics.cp - cases.cp
        axes.plot(cases.cp, metrics.cp, marker, label=fidelity)
        print(
            f"{fidelity}: mean absolute difference {difference.abs().mean():.4f}, "
            f"bias {difference.mean():+.4f}, maximum {difference.abs().max():.4f}, "
            f"rank correlation {spearmanr(metrics.cp, cases.cp)[0]:.3f}, "
            f"{(difference.abs() < 2 * metrics.cp_error).sum()} of {len(cases)} within twice the "
            f"uncertainty, mean CPU {np.mean([result.cpu_seconds for result in results]):.2f} s",
            flush=True,
        )
    print(table.round(4).to_string())
    if options.picture:
        axes.set(xlabel="Cp in OpenFOAM", ylabel="Cp in flow", aspect=1)
        axes.legend(frameon=False)
        figure.savefig(options.picture, dpi=100)


def run_blind(options):
    cases = pd.read_csv(BLIND_DIRECTORY / "cases.csv", index_col="name")
    cases = cases.join(pd.read_csv(BLIND_DIRECTORY / "openfoam.csv", index_col="name"))
    cases = cases[(cases.refinement == 1) & (cases.status == "ok")].filter(
        regex=options.names, axis=0
    )
    cases["shape"] = [read_shape(BLIND_DIRECTORY / name) for name in cases.rotor]
    compare_with_openfoam(cases, options)


def run_tuning(options):
    cases = pd.read_csv(options.data / "openfoam.csv", index_col="name").assign(reynolds=4.3e5)
    cases["shape"] = [read_shape(options.data / f"{name}.wkt") for name in cases.index]
    compare_with_openfoam(cases, options)


def run_tunnel(options):
    figure = Figure((9, 4), layout="constrained")
    rotors = ((2, 180, 4.3e5, TUNNEL_TWO_BUCKETS), (3, 150, 8.6e5, TUNNEL_THREE_BUCKETS))
    for axes, (buckets, arc, reynolds, measured) in zip(figure.subplots(1, 2), rotors, strict=True):
        print(buckets, "buckets, tunnel", measured)
        axes.plot(measured.keys(), measured.values(), "ko", label="wind tunnel")
        for thickness in (0.003, 0.015):
            rotor = sandia_rotor(wall=thickness, buckets=buckets, arc=arc)
            for fidelity in options.fidelities:
                solvers = [FlowEvaluator(tsr, reynolds) for tsr in measured]
                cps = [solver.evaluate(rotor, fidelity).metrics["cp"] for solver in solvers]
                axes.plot(measured.keys(), cps, label=f"{fidelity}, thickness {thickness} D")
                print(f"  thickness {thickness}, {fidelity}", np.round(cps, 3), flush=True)
        axes.set(xlabel="tip-speed ratio", title=f"{buckets} buckets", ylim=(0, 0.3), xlim=(0, 1.5))
    figure.axes[0].set(ylabel="Cp")
    figure.axes[0].legend(frameon=False)
    if options.picture:
        figure.savefig(options.picture, dpi=100)


def run_static(options):
    rotor = sandia_rotor(overlap=0.1, wall=0.003).rotated(90)
    for fidelity in options.fidelities:
        ct = evaluate(rotor, fidelity=fidelity, tsr=0, workers=1)[0].result.arrays["ct"]
        print(f"{fidelity}: mean static Ct {ct.mean():.3f}, in the tunnel {TUNNEL_STATIC_CT}")


def main():
    checks = {
        "canonical": run_canonical,
        "lifting": run_lifting,
        "refinement": run_refinement,
        "blind": run_blind,
        "tuning": run_tuning,
        "tunnel": run_tunnel,
        "static": run_static,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--fidelities", nargs="+", choices=LEVELS, default=list(LEVELS))
    parser.add_argument("--names", default=".", help="regular expression that selects blind rotors")
    parser.add_argument("--data", type=Path, help="directory of the rotors for `tuning`")
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    if options.check == "tuning" and not options.data:
        parser.error("tuning requires --data")
    checks[options.check](options)


if __name__ == "__main__":
    main()
