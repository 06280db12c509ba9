"""Draw the flow solver's mesh around the Sandia rotor, at three scales.

python benchmarks/flow_mesh_picture.py docs/images/mesh.png
"""

import sys

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from shapeopt.report.figures import BEST_COLOUR, fill_shape
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import LEVELS
from shapeopt_surrogates.flow.meshing import mesh_body

if __name__ == "__main__":
    rotor = sandia_rotor()
    mesh = mesh_body(rotor.polygons, LEVELS["standard"])
    faces = np.stack([mesh.starts, mesh.ends], axis=1)[mesh.owner < mesh.neighbour]
    figure = Figure((10.5, 3.5), layout="constrained")
    for axes, (x, half_width) in zip(
        figure.subplots(1, 3), ((0, 3), (0, 0.7), (0.49, 0.07)), strict=True
    ):
        axes.add_collection(LineCollection(faces, color=BEST_COLOUR, linewidth=0.4))
        fill_shape(axes, rotor, "black")
        axes.set(xlim=(x - half_width, x + half_width), ylim=(-half_width, half_width), aspect=1)
    figure.savefig(sys.argv[1], dpi=100)
