"""Draw the README's picture: the baseline, the champion, and the flow around the champion.

python benchmarks/champion_picture.py docs/images/champion.png
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Circle

from shapeopt import read_shape
from shapeopt.problems.rotor.flow_picture import draw_flow
from shapeopt.report.figures import BASELINE_COLOUR, BEST_COLOUR, fill_shape
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import FlowEvaluator, vorticity_field

if __name__ == "__main__":
    champion = read_shape(Path(__file__).parents[1] / "examples/champion.wkt")
    figure = Figure((10, 2.9), layout="constrained")
    *panels, flow_axes = figure.subplots(1, 3, width_ratios=(1, 1, 1.5))
    rotors = {
        "Sandia rotor": (sandia_rotor(), BASELINE_COLOUR),
        "The champion": (champion, BEST_COLOUR),
    }
    for axes, (name, (rotor, colour)) in zip(panels, rotors.items(), strict=True):
        cp = FlowEvaluator().evaluate(rotor, "fine").metrics["cp"]
        fill_shape(axes, rotor, colour)
        axes.add_patch(Circle((0, 0), 0.5, fill=False, ls=":", color="0.6"))
        axes.set(xlim=(-0.55, 0.55), ylim=(-0.55, 0.55), aspect=1, title=f"{name}: Cp {cp:.3f}")
        axes.set_axis_off()
    draw_flow(flow_axes, vorticity_field(champion, fidelity="fine"), champion)
    flow_axes.set_title("Its flow, simulated in 2D")
    figure.savefig(sys.argv[1], dpi=110)
