"""A minimal external solver: reads an outline and an input deck, and writes result.json.

It needs only Python. The part is a cantilever whose cross-section is the outline, in millimetres.
"""

import json
import re
import sys
from itertools import pairwise
from pathlib import Path

deck = json.loads(Path("load.json").read_text())
area = first_moment = second_moment = 0.0
# Material lies to the left of every ring, so holes subtract themselves.
for ring in re.findall(r"\(([^()]+)\)", Path(sys.argv[1]).read_text()):
    points = [tuple(map(float, point.split())) for point in ring.split(",")]
    for (x0, y0), (x1, y1) in pairwise(points):
        cross = x0 * y1 - x1 * y0
        area += cross / 2
        first_moment += cross * (y0 + y1) / 6
        second_moment += cross * (y0 * y0 + y0 * y1 + y1 * y1) / 12

inertia = second_moment - first_moment**2 / area
deflection = deck["force"] * deck["length"] ** 3 / (3 * deck["modulus"] * inertia)
print(f"area {area:.6g}, second moment {inertia:.6g}")
result = {"deflection": deflection, "mass": deck["density"] * area * deck["length"]}
Path("result.json").write_text(json.dumps(result))
