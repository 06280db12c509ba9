"""The gmsh script of a rotor's mesh: a rotating disc inside a stationary box.

Lengths are in swept diameters, and the free stream is along +x. The mesh is one cell deep.
"""

from collections.abc import Iterable

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt_surrogates.openfoam.wall_mesh import LAYER_COUNT, LAYER_GROWTH_RATIO, WallMesh

INTERFACE_RADIUS = 0.7
UPSTREAM_LENGTH, DOWNSTREAM_LENGTH, HALF_WIDTH = 12.0, 20.0, 12.0
DEPTH = 0.1

ROTOR_CELL_SIZE = 0.019
INTERFACE_CELL_SIZE = 0.026
WAKE_CELL_SIZE = 0.06
FAR_FIELD_CELL_SIZE = 2.0
NEAR_WALL_CELL_SIZES = (0.0015, 0.003, 0.006)  # The smaller sizes apply in slots and wedges.
NEAR_WALL_GROWTH_RATE = 0.35  # Cell size growth per unit wall distance.


class ScriptBuilder:
    """Appends gmsh entities to `statements`. Each method returns the tags that it assigns."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self._entity_count = 0

    def add_points(self, points: FloatArray) -> list[int]:
        """Add (n, 2) points."""
        return [self._add_entity("Point", f"{x:.9f}, {y:.9f}, 0") for x, y in points]

    def add_line(self, start: int, end: int, cell_count: int = 1, growth_ratio: float = 1.0) -> int:
        """Add a line between two points. With a `cell_count` of 0, gmsh subdivides it."""
        line = self._add_entity("Line", f"{start}, {end}")
        if cell_count:
            self.statements.append(
                f"Transfinite Curve{{{line}}} = {cell_count + 1} Using Progression {growth_ratio};"
            )
        return line

    def add_ring(self, points: list[int], cell_count: int = 1) -> list[int]:
        """Add the lines of the closed polygon through `points`."""
        endpoints = zip(points, points[1:] + points[:1], strict=True)
        return [self.add_line(start, end, cell_count) for start, end in endpoints]

    def add_surface(self, *loops: list[int]) -> int:
        """Add the surface inside the first loop of lines, and outside the others."""
        tags = [self._add_entity("Curve Loop", _format_list(loop)) for loop in loops]
        return self._add_entity("Plane Surface", _format_list(tags))

    def _add_entity(self, kind: str, members: str) -> int:
        self._entity_count += 1
        self.statements.append(f"{kind}({self._entity_count}) = {{{members}}};")
        return self._entity_count


def _format_list(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _sample_interface(point_count: int, offset: float) -> FloatArray:
    angles = 2 * np.pi * (np.arange(point_count) + offset) / point_count
    return np.column_stack([INTERFACE_RADIUS * axis(angles) for axis in (np.cos, np.sin)])


def _add_layers(
    script: ScriptBuilder, wall: WallMesh
) -> tuple[list[int], list[int], dict[int, int]]:
    """Add the layers of `wall` as two structured strips.

    Returns:
        The points and the lines of the outer edge, and each strip's number of wall faces by tag.
    """
    nodes, outer_nodes = script.add_points(wall.nodes), script.add_points(wall.outer_nodes)
    wall_lines, outer_lines = script.add_ring(nodes), script.add_ring(outer_nodes)
    middle = len(nodes) // 2
    normal_lines = {
        index: script.add_line(nodes[index], outer_nodes[index], LAYER_COUNT, LAYER_GROWTH_RATIO)
        for index in (0, middle)
    }
    face_counts = {}
    for first, last, faces in ((0, middle, slice(middle)), (middle, 0, slice(middle, None))):
        reversed_lines = [-line for line in reversed(outer_lines[faces])]
        loop = [*wall_lines[faces], normal_lines[last], *reversed_lines, -normal_lines[first]]
        strip = script.add_surface(loop)
        corners = _format_list([nodes[first], nodes[last], outer_nodes[last], outer_nodes[first]])
        script.statements.append(f"Transfinite Surface{{{strip}}} = {{{corners}}};")
        face_counts[strip] = len(reversed_lines)
    return outer_nodes, outer_lines, face_counts


def _format_size_field(outer_nodes: list[int], spacing: FloatArray, refinement: float) -> list[str]:
    """Return the statements that grow cells away from the rotor, the wake and `outer_nodes`."""
    radius = "Sqrt(x^2 + y^2)"
    increase = INTERFACE_CELL_SIZE - ROTOR_CELL_SIZE
    disc_size = f"{ROTOR_CELL_SIZE} + {increase:.4f} * Max({radius} - 0.5, 0) / 0.2"
    wake_distance = "Max(Abs(y) - 0.8 - 0.06 * Abs(x), 0) + Max(0 - x, 0)"
    sizes = [
        f"{disc_size} + 0.16 * Max({radius} - {INTERFACE_RADIUS}, 0)",
        f"{WAKE_CELL_SIZE} + 0.03 * Max(x - 1, 0) + 0.3 * ({wake_distance})",
    ]
    statements = []
    for field, size in enumerate(NEAR_WALL_CELL_SIZES, 2):
        is_selected = (spacing * refinement < size) | (size == max(NEAR_WALL_CELL_SIZES))
        if points := np.array(outer_nodes)[is_selected].tolist():
            statements += [f"Field[{field}] = Distance;"]
            statements += [f"Field[{field}].PointsList = {{{_format_list(points)}}};"]
            sizes += [f"{size} + {NEAR_WALL_GROWTH_RATE} * F{field}"]
    return [
        *statements,
        "Field[1] = MathEval;",
        f'Field[1].F = "Min({FAR_FIELD_CELL_SIZE}, {_format_list(sizes)}) / {refinement}";',
        "Background Field = 1;",
    ]


def build_gmsh_script(walls: list[WallMesh], refinement: float) -> str:
    """Return the script that `gmsh -3` meshes, with the patches and the zone that a case expects.

    Args:
        walls: The boundary-layer cells of the rotor.
        refinement: Divisor of every cell size.
    """
    script = ScriptBuilder()
    outer_nodes, holes = [], []
    strips: dict[int, int] = {}
    for wall in walls:
        points, hole, face_counts = _add_layers(script, wall)
        outer_nodes += points
        holes.append(hole)
        strips |= face_counts
    interface_count = 2 * round(np.pi * INTERFACE_RADIUS * refinement / INTERFACE_CELL_SIZE)
    # Half a cell apart, or gmsh would merge the two sides of the interface.
    inside = script.add_ring(script.add_points(_sample_interface(interface_count, 0.0)))
    outside = script.add_ring(script.add_points(_sample_interface(interface_count, 0.5)))
    left, right, top = -UPSTREAM_LENGTH, DOWNSTREAM_LENGTH, HALF_WIDTH
    corners = np.array([[left, -top], [right, -top], [right, top], [left, top]])
    disc = script.add_surface(inside, *holes)
    box = script.add_surface(script.add_ring(script.add_points(corners), cell_count=0), outside)

    # An extrusion returns the far face, the volume, then one side face for each line in order.
    surfaces = [*strips, disc, box]
    groups = {
        'Surface("gmshRotor")': [f"e{s}[{{2:{n + 1}}}]" for s, n in strips.items()],
        'Surface("gmshInside")': [f"e{disc}[{{2:{interface_count + 1}}}]"],
        'Surface("gmshOutside")': [f"e{box}[{{6:{interface_count + 5}}}]"],
        'Surface("gmshEnds")': [f"{s}, e{s}[0]" for s in surfaces],
        'Surface("sides")': [f"e{box}[2]", f"e{box}[4]"],
        'Surface("outlet")': [f"e{box}[3]"],
        'Surface("inlet")': [f"e{box}[5]"],
        'Volume("rotating")': [f"e{s}[1]" for s in (*strips, disc)],
        'Volume("stationary")': [f"e{box}[1]"],
    }
    spacing = [np.hypot(*(w.outer_nodes - np.roll(w.outer_nodes, 1, axis=0)).T) for w in walls]
    extrude = f"Extrude {{0, 0, {DEPTH}}}"
    statements = [
        "Mesh.MshFileVersion = 2.2;",
        "Mesh.Algorithm = 6;",
        "Mesh.RecombineAll = 1;",
        # A quadrangle with a straight angle destabilises the pressure; two triangles do not.
        "Mesh.RecombineMinimumQuality = 0.35;",
        "Mesh.Smoothing = 3;",
        "Geometry.Tolerance = 1e-9;",
        *script.statements,
        *_format_size_field(outer_nodes, np.concatenate(spacing), refinement),
        f"MeshSizeFromBoundary Surface{{{disc}}} = 0;",
        *(f"e{s}[] = {extrude} {{ Surface{{{s}}}; Layers{{1}}; Recombine; }};" for s in surfaces),
        *(f"Physical {name} = {{{_format_list(members)}}};" for name, members in groups.items()),
    ]
    return "\n".join(statements) + "\n"
