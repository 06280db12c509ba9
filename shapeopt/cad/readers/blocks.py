"""Turns the blocks of points in a coordinate list into curves."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import (
    Candidate,
    Curve,
    DrawingError,
    GeometryArray,
    Sketch,
    format_point,
    select_candidate,
)
from shapeopt.cad.readers import airfoil
from shapeopt.cad.readers.table import Row
from shapeopt.cad.topology.joining import estimate_overlap_count, get_segments
from shapeopt.cad.topology.nesting import fill_loops, fill_segments, locate_self_intersection
from shapeopt.errors import InputError

AUXILIARY_TITLE_PATTERN = re.compile(
    r"camber|chord|mean\W?line|skelet|sehne|thickness|spar|reference", re.IGNORECASE
)
AUXILIARY_NOTE = "ignored the blocks of camber, chord or reference points"
MAX_CROSSED_FRACTION = 0.01
"""Largest fraction of a loop's area by which it may cross itself, as trailing edges do."""
MAX_COMPARED_RINGS = 500
MAX_CLOSING_FRACTION = 0.1
"""Longest implied closing edge, as a fraction of the loop's length."""


@dataclass(frozen=True, kw_only=True)
class Block:
    """Consecutive rows of points.

    Attributes:
        points: (n, 2) coordinates.
        layers: The layer of the edge after each point.
        line_numbers: The line of each point.
        title: The nearest text above the block.
        separator: The text row between this block and the previous one, if there is one.
        starts_loop: Whether a loop column or a separator code marks the start of a new curve.
        station: The coordinate normal to the section, if the file lists sections along an axis.
    """

    points: FloatArray
    layers: list[str]
    line_numbers: list[int]
    title: str = ""
    separator: Row | None = None
    starts_loop: bool = False
    station: float = 0.0

    def select_rows(self, indices: Sequence[int]) -> Block:
        """Return a block of the rows at `indices`."""
        return replace(
            self,
            points=self.points[list(indices)],
            layers=[self.layers[index] for index in indices],
            line_numbers=[self.line_numbers[index] for index in indices],
        )


def build_curves(blocks: list[Block], config: ReadConfig, sketch: Sketch) -> list[Curve]:
    """Decide which blocks continue each other, which are loops, and which are no outline.

    Raises:
        DrawingError: A loop crosses itself, or several sections overlap.
        InputError: Text interrupts an outline, or a point belongs to none.
    """
    blocks = _remove_footer(_remove_titled_lines(blocks, sketch), sketch)
    blocks = _remove_inner_lines(blocks, sketch) if config.wall is None else blocks
    has_layers = any(any(block.layers) for block in blocks)
    if not has_layers and not any(block.starts_loop for block in blocks):
        merged = _merge_blocks(blocks)
        if airfoil.split_surfaces(merged.points):
            blocks = [merged]
    pieces = [
        p for run in _split_runs(blocks) for p in _resolve_run(run, has_layers, config, sketch)
    ]
    pieces = _close_pieces(pieces, config, sketch)
    for piece in pieces:
        _reject_self_intersection(piece)
    if not has_layers:
        pieces = _select_section(pieces, config, sketch)
    return [curve for piece in pieces for curve in _split_by_layer(piece)]


def _is_closed(points: FloatArray) -> bool:
    return len(points) > 3 and bool((points[0] == points[-1]).all())


def _is_complete(points: FloatArray) -> bool:
    """Return whether points close, or return to within 5% of their extent."""
    if len(points) < airfoil.MIN_AIRFOIL_POINTS:
        return _is_closed(points)
    return bool(np.hypot(*(points[0] - points[-1])) < 0.05 * np.ptp(points, axis=0).max())


def _merge_blocks(blocks: list[Block]) -> Block:
    return replace(
        blocks[0],
        points=np.vstack([block.points for block in blocks]),
        layers=[layer for block in blocks for layer in block.layers],
        line_numbers=[number for block in blocks for number in block.line_numbers],
    )


def _remove_footer(blocks: list[Block], sketch: Sketch) -> list[Block]:
    """Remove stray pairs of numbers in the prose after a finished outline."""
    stop = len(blocks)
    while stop > 1 and len(blocks[stop - 1].points) < 3:
        stop -= 1
    start = next((k for k in range(stop, len(blocks)) if blocks[k].separator), None)
    if start is None and len(blocks) > 1 and len(blocks[-1].points) == 1:
        start = len(blocks) - 1 if _is_closed(blocks[-2].points) else None
    if start is None:
        return blocks
    points = _merge_blocks(blocks[:start]).points
    is_finished = _is_complete(blocks[start - 1].points) or _is_complete(points)
    if not (is_finished or airfoil.is_selig_order(points) or airfoil.split_surfaces(points)):
        return blocks
    message = f"ignored the numbers from line {blocks[start].line_numbers[0]} on"
    sketch.add_warning("trailing_text", message)
    return blocks[:start]


def _remove_inner_lines(blocks: list[Block], sketch: Sketch) -> list[Block]:
    """Remove untitled camber and chord lines, which run from edge to edge of a section."""
    sections = [
        b.points for b in blocks if _is_complete(b.points) and airfoil.is_selig_order(b.points)
    ]
    if len(sections) != 1 or any(block.starts_loop for block in blocks):
        return blocks
    x_range = np.array([sections[0][:, 0].min(), sections[0][:, 0].max()])
    hull = shapely.multipoints(sections[0]).convex_hull.buffer(1e-3 * np.ptp(x_range))

    def is_inner_line(points: FloatArray) -> bool:
        ends = np.sort(points[[0, -1], 0])
        spans_chord = np.abs(ends - x_range).max() < 0.05 * np.ptp(x_range)
        return bool(spans_chord and shapely.contains_xy(hull, points).all())

    kept = [block for block in blocks if not is_inner_line(block.points)]
    if len(kept) < len(blocks):
        sketch.add_note(AUXILIARY_NOTE)
    return kept


def _remove_titled_lines(blocks: list[Block], sketch: Sketch) -> list[Block]:
    """Remove the open blocks whose titles name a camber line, a chord or the like."""
    starts = [k for k, block in enumerate(blocks) if block.title or block.starts_loop or not k]
    runs = [blocks[start:stop] for start, stop in pairwise([*starts, len(blocks)])]
    kept = []
    for run in runs:
        points = _merge_blocks(run).points
        is_open = len(points) < 3 or airfoil.is_monotonic(points[:, 0])
        is_surface = re.search("upper|lower|suction|pressure", run[0].title, re.IGNORECASE)
        if not (is_open and AUXILIARY_TITLE_PATTERN.search(run[0].title)) or is_surface:
            kept += run
    points = _merge_blocks(kept).points if kept else np.empty((0, 2))
    if len(kept) == len(blocks) or len(points) < 3 or airfoil.is_monotonic(points[:, 0]):
        return blocks
    sketch.add_note(AUXILIARY_NOTE)
    return kept


def _split_runs(blocks: list[Block]) -> list[list[Block]]:
    """Group the blocks that only empty rows or comments separate."""
    runs = [blocks[:1]]
    for previous, block in pairwise(blocks):
        if block.starts_loop or AUXILIARY_TITLE_PATTERN.search(block.title):
            runs.append([])
        elif block.separator and not _continues_surface(previous.points, block.points):
            if _interrupts_outline(_merge_blocks(runs[-1]).points, block.points):
                raise make_row_error(block.separator)
            runs.append([])
        runs[-1].append(block)
    return runs


def make_row_error(row: Row) -> InputError:
    """Return the error for a row among the points that lacks a coordinate."""
    return InputError(f"line {row.number} has no number for x or y: {row.text.strip()[:60]!r}")


def _continues_surface(first: FloatArray, second: FloatArray) -> bool:
    """Return whether two blocks are the halves of one section in Selig order."""
    if min(len(first), len(second)) < 3:
        return False
    are_surfaces = airfoil.is_monotonic(first[:, 0]) and airfoil.is_monotonic(second[:, 0])
    is_adjacent = np.hypot(*(first[-1] - second[0])) < 0.1 * np.ptp(first[:, 0])
    return bool(are_surfaces and is_adjacent and airfoil.is_selig_order(np.vstack([first, second])))


def _interrupts_outline(first: FloatArray, second: FloatArray) -> bool:
    """Return whether the step between two unfinished blocks is like the steps within them."""
    if min(len(first), len(second)) < 3:
        return True
    if _is_complete(first) or (first[-1] == second[0]).all():
        return False
    step = np.hypot(*(first[-1] - second[0]))
    neighbouring_step = max(np.hypot(*(first[-1] - first[-2])), np.hypot(*(second[0] - second[1])))
    return bool(step <= 2.5 * neighbouring_step and not _are_separate([first, second]))


def _resolve_run(
    run: list[Block], has_layers: bool, config: ReadConfig, sketch: Sketch
) -> Iterator[Block]:
    """Yield the curves in blocks that empty rows separate, which may or may not end a curve."""
    groups = [[run[0]]]
    arrays = [block.points for block in run]
    are_separate = _are_separate(arrays) or _are_joined_at_ends(arrays)
    if config.wall is not None and min(map(len, arrays)) > 1:
        are_separate |= all(_is_jump(first, second) for first, second in pairwise(arrays))
    for previous, block in pairwise(run):
        is_finished = (
            len(groups[-1]) == 1 and _is_complete(previous.points) and len(block.points) > 1
        )
        if are_separate or (is_finished and _is_jump(previous.points, block.points)):
            groups.append([])
        groups[-1].append(block)
    for block in map(_merge_blocks, groups):
        block = replace(block, points=airfoil.rescale_stray_point(block.points, sketch))
        surfaces = [] if has_layers else airfoil.split_surfaces(block.points)
        if surfaces and config.wall is not None and not (surfaces[0][0] == surfaces[1][0]).all():
            starts = np.cumsum([0, *map(len, surfaces)]).tolist()
            yield from (block.select_rows(range(start, stop)) for start, stop in pairwise(starts))
        elif surfaces:
            for outline in airfoil.join_surfaces(surfaces, sketch):
                count = len(outline)
                line_numbers = block.line_numbers[:1] * count
                yield replace(block, points=outline, layers=[""] * count, line_numbers=line_numbers)
        else:
            yield from _split_at_closures(block)


def _is_jump(first: FloatArray, second: FloatArray) -> bool:
    steps = np.hypot(*np.diff([first[-2], first[-1], second[0], second[1]], axis=0).T)
    return bool(steps[1] > 3 * max(steps[0], steps[2]))


def _are_joined_at_ends(arrays: list[FloatArray]) -> bool:
    """Return whether blocks are edges in any order and direction, which share their ends."""
    ends = Counter(tuple(point) for points in arrays for point in points[[0, -1]].tolist())
    return len(arrays) > 1 and min(map(len, arrays)) > 1 and set(ends.values()) == {2}


def _are_separate(arrays: list[FloatArray]) -> bool:
    """Return whether empty rows separate loops, and do not merely occur within one."""
    if len(arrays) < 2 or min(map(len, arrays)) < 3:
        return False
    closing_lengths = [np.hypot(*(points[0] - points[-1])) for points in arrays]
    jumps = [np.hypot(*(second[0] - first[-1])) for first, second in pairwise(arrays)]
    if all(jump > max(pair) for jump, pair in zip(jumps, pairwise(closing_lengths), strict=True)):
        return True
    polygons = [shapely.Polygon(points) for points in arrays]
    points = np.vstack(arrays)
    if not shapely.is_valid(polygons).all() or (points[3:-1] == points[0]).all(axis=1).any():
        return False
    tree = shapely.STRtree(polygons)
    limits.enforce_limit(
        estimate_overlap_count(tree, tree.geometries), limits.MAX_OVERLAPS, "overlapping blocks"
    )
    is_nested = len(tree.query(polygons, "contains_properly")[0]) > 0
    return is_nested or _measure_crossed_fraction(points) > MAX_CROSSED_FRACTION


def _split_at_closures(block: Block) -> Iterator[Block]:
    """End a curve wherever the points return to its first one. Repeated points count once."""
    is_last_copy = np.append(np.diff(block.points, axis=0).any(axis=1), True)
    block = block.select_rows(np.flatnonzero(is_last_copy).tolist())
    rows, start = block.points.tolist(), 0
    for index, point in enumerate(rows):
        if index + 1 == len(rows) or (index > start + 2 and point == rows[start]):
            if index == start:
                raise InputError(f"line {block.line_numbers[start]} is a lone point, in no outline")
            yield block.select_rows(range(start, index + 1))
            start = index + 1


def _close_pieces(pieces: list[Block], config: ReadConfig, sketch: Sketch) -> list[Block]:
    """Join the last point of each piece to its first, unless that edge is unlike the others."""
    ends = Counter(tuple(point) for piece in pieces for point in piece.points[[0, -1]].tolist())
    extents = [np.ptp(piece.points[:, 0]) for piece in pieces if _is_complete(piece.points)]
    max_extent = max(extents, default=np.inf)
    closed = []
    for piece in pieces:
        points = piece.points
        steps, gap = np.hypot(*np.diff(points, axis=0).T), np.hypot(*(points[0] - points[-1]))
        is_selig = airfoil.is_selig_order(points)
        if config.wall is not None:
            closes = is_selig and gap < 0.02 * np.ptp(points[:, 0])
        else:
            closes = is_selig or gap <= max(2 * steps.max(), MAX_CLOSING_FRACTION * steps.sum())
        meets_others = all(ends[tuple(point)] > 1 for point in points[[0, -1]].tolist())
        is_camber_line = (
            airfoil.is_monotonic(points[:, 0]) and np.ptp(points[:, 0]) > 0.95 * max_extent
        )
        if (
            gap
            and closes
            and len(points) > 2
            and not is_camber_line
            and (is_selig or not meets_others)
        ):
            sketch.add_note("joined the last point to the first with a straight edge")
            piece = piece.select_rows([*range(len(points)), 0])
        closed.append(piece)
    return closed


def _measure_crossed_fraction(points: FloatArray) -> float:
    """Return how much of a loop's area its direction does not account for; 0 if it is simple."""
    polygon = shapely.Polygon(points)
    if polygon.is_valid:
        return 0.0
    filled_area = fill_segments(get_segments(np.array([polygon.exterior])), is_even_odd=True).area
    return float(abs(polygon.area - filled_area) / filled_area) if filled_area else 0.0


def _reject_self_intersection(piece: Block) -> None:
    if _is_closed(piece.points) and _measure_crossed_fraction(piece.points) > MAX_CROSSED_FRACTION:
        location = locate_self_intersection(shapely.Polygon(piece.points))
        raise DrawingError(
            f"the outline from line {piece.line_numbers[0]} crosses itself at "
            f"{format_point(location)}: list the points in order around it, and separate several "
            "loops by an empty row or a loop column",
            curves=[Curve(piece.points)],
            locations=[location],
        )


def _select_section(pieces: list[Block], config: ReadConfig, sketch: Sketch) -> list[Block]:
    """Apply `part` if outlines cross, because they are then alternative sections."""
    loops = [piece for piece in pieces if _is_closed(piece.points)]
    if len(loops) < 2:
        return pieces
    rings = np.array([shapely.LineString(loop.points) for loop in loops], object)
    has_stations = len({loop.station for loop in loops}) > 1
    if has_stations and len(set(shapely.to_wkb(rings))) == sum(
        loop.station == loops[0].station for loop in loops
    ):
        return [loop for loop in loops if loop.station == loops[0].station]
    if not has_stations and not _has_overlapping_rings(rings):
        return pieces
    labels = (
        repr(loop.title[:40]) if loop.title else f"the block at line {loop.line_numbers[0]}"
        for loop in loops
    )
    candidates = [Candidate(label, rings[k : k + 1]) for k, label in enumerate(labels)]
    candidates.append(Candidate("all outlines, merged", rings))
    index = select_candidate(candidates, config.part, "the file has several overlapping sections")
    sketch.is_part_selected = True
    sketch.add_note(f"read part {index + 1}: {candidates[index].label}")
    return loops[index : index + 1] or pieces


def _has_overlapping_rings(rings: GeometryArray) -> bool:
    """Return whether a sample of rings overlaps others. A hole may touch its shell at one point."""
    step = len(rings) // MAX_COMPARED_RINGS + 1
    first, second = shapely.STRtree(rings).query(rings[::step], "intersects")
    pairs = np.column_stack([first * step, second])[first * step != second][:MAX_COMPARED_RINGS]
    for a, b in rings[pairs]:
        areas = [fill_loops(np.array([ring], object), is_even_odd=True) for ring in (a, b)]
        is_overlap = (areas[0] & areas[1]).area > MAX_CROSSED_FRACTION * shapely.area(areas).min()
        if is_overlap and not isinstance(a & b, shapely.Point) and not a.equals(b):
            return True
    return False


def _split_by_layer(piece: Block) -> Iterator[Curve]:
    start = 0
    for layer, edges in groupby(piece.layers[:-1]):
        stop = start + len(list(edges))
        yield Curve(piece.points[start : stop + 1], layer)
        start = stop
