"""Converts closed loops to material, by nesting depth or by a fill rule."""

from typing import NamedTuple

import numpy as np
import shapely

from shapeopt.arrays import BoolArray, FloatArray, IntArray
from shapeopt.cad import limits
from shapeopt.cad.drawing import GeometryArray, Sketch, format_count, format_point
from shapeopt.cad.topology.joining import estimate_overlap_count, get_segments

MIN_NESTED_FRACTION = 0.999
"""Fraction of a loop's area that must lie within another loop for it to be nested."""
QUERY_BATCH_SIZE = 256


class Hierarchy(NamedTuple):
    """The containment tree of polygons that are sorted by decreasing area.

    Attributes:
        parents: Index of the smallest polygon around each; -1 if none, its own if a duplicate.
        crossings: The intersection of each pair of polygons whose outlines cross.
        has_contacts: Whether any outlines touch or cross.
    """

    parents: IntArray
    crossings: GeometryArray
    has_contacts: bool


def make_polygons(loops: GeometryArray) -> GeometryArray:
    """Return the polygon, valid or not, within each closed line of three or more edges."""
    loops = loops[shapely.get_num_coordinates(loops) > 3]
    if not len(loops):
        return np.empty(0, object)
    points, indices = shapely.get_coordinates(loops, return_index=True)
    return np.asarray(shapely.polygons(shapely.linearrings(points, indices=indices)))


def make_valid_polygons(loops: GeometryArray, gap: float, sketch: Sketch) -> GeometryArray:
    """Return a valid area for each loop that encloses one, sorted by decreasing area."""
    polygons = make_polygons(loops)
    for index in np.flatnonzero(~shapely.is_valid(polygons)):
        original = polygons[index]
        segments = get_segments(np.array([original.exterior]))
        filled = fill_segments(segments, is_even_odd=True)
        lobes = shapely.get_parts(filled)
        min_area = max(gap**2, (1 - MIN_NESTED_FRACTION) * shapely.area(lobes).max(initial=0))
        polygons[index] = shapely.MultiPolygon(list(lobes[shapely.area(lobes) > min_area]))
        if abs(filled.area - original.area) > gap**2:
            sketch.add_warning(
                "self_intersection",
                f"an outline crosses itself at {format_point(locate_self_intersection(original))}; "
                "filled by the even-odd rule, without slivers",
            )
    polygons = polygons.compress(shapely.area(polygons) > 0)
    if degenerate_count := len(loops) - len(polygons):
        message = f"ignored {format_count(degenerate_count, 'closed curve')} without area"
        sketch.add_warning("degenerate_loop", message)
    return np.asarray(polygons[np.argsort(-shapely.area(polygons), kind="stable")])


def locate_self_intersection(polygon: shapely.Polygon) -> list[float]:
    """Return the position of one defect of an invalid polygon."""
    reason = shapely.is_valid_reason(polygon)
    return [float(number) for number in reason.partition("[")[2].rstrip("]").split()]


def nest_polygons(polygons: GeometryArray, sketch: Sketch) -> shapely.Geometry:
    """Alternate material and holes by depth, for valid `polygons` sorted by decreasing area."""
    hierarchy = build_hierarchy(polygons)
    if len(hierarchy.crossings):
        location = format_point(hierarchy.crossings[0].point_on_surface().coords[0])
        count = format_count(len(hierarchy.crossings), "pair")
        sketch.add_warning(
            "crossing_outlines", f"merged outlines that cross: {count}, at {location}"
        )
    if duplicate_count := int((hierarchy.parents == np.arange(len(polygons))).sum()):
        sketch.add_note(f"counted once: {format_count(duplicate_count, 'outline')} drawn twice")
    is_solid = np.zeros(len(polygons) + 1, bool)  # The last entry is the exterior, at index -1.
    for index, parent in enumerate(hierarchy.parents.tolist()):
        is_solid[index] = parent != index and not is_solid[parent]
    return _build_material(polygons, hierarchy, is_solid)


def build_hierarchy(polygons: GeometryArray) -> Hierarchy:
    """Find the containment tree of valid `polygons` that are sorted by decreasing area."""
    shapely.prepare(polygons)
    parents = np.full(len(polygons), -1)
    # Concentric loops resolve here, without enumerating all pairs of them.
    is_in_predecessor = np.append(False, shapely.contains_properly(polygons[:-1], polygons[1:]))
    parents[is_in_predecessor[: len(polygons)]] = np.flatnonzero(is_in_predecessor) - 1
    outer, inner = _find_larger_neighbours(polygons, np.flatnonzero(parents < 0))
    is_inside = shapely.contains_properly(polygons[outer], polygons[inner])
    contacts = np.flatnonzero(~is_inside)
    contacts = contacts[shapely.intersects(polygons[outer[contacts]], polygons[inner[contacts]])]
    limits.enforce_limit(len(contacts), limits.MAX_CROSSINGS, "crossings between outlines")
    larger, smaller = polygons[outer[contacts]], polygons[inner[contacts]]
    intersections = shapely.intersection(larger, smaller)
    fractions = shapely.area(intersections) / shapely.area(smaller)
    is_inside[contacts] = fractions > MIN_NESTED_FRACTION
    is_same_size = shapely.area(smaller) > MIN_NESTED_FRACTION * shapely.area(larger)
    duplicates = contacts[is_inside[contacts] & is_same_size]
    np.maximum.at(parents, inner[is_inside], outer[is_inside])
    originals = np.append(np.arange(len(polygons)), -1)
    for pair in duplicates[np.argsort(inner[duplicates])]:
        originals[inner[pair]] = originals[outer[pair]]
    parents = originals[parents]
    parents[inner[duplicates]] = inner[duplicates]
    shapely.destroy_prepared(polygons)
    is_crossing = ~is_inside[contacts] & (fractions > 1 - MIN_NESTED_FRACTION)
    return Hierarchy(parents, intersections[is_crossing], bool(len(contacts)))


def fill_loops(loops: GeometryArray, is_even_odd: bool) -> shapely.Geometry:
    """Return the area that directed closed lines cover under the even-odd or the nonzero rule."""
    polygons = make_polygons(loops)
    if not shapely.is_valid(polygons).all():
        return fill_segments(get_segments(loops), is_even_odd)
    if len(polygons) == 1:
        return polygons[0]
    polygons = polygons[np.argsort(-shapely.area(polygons), kind="stable")]
    hierarchy = build_hierarchy(polygons)
    if hierarchy.has_contacts:
        return fill_segments(get_segments(loops), is_even_odd)
    orientations = np.where(shapely.is_ccw(shapely.get_exterior_ring(polygons)), 1, -1)
    windings = np.zeros(len(polygons) + 1, int)
    for index, parent in enumerate(hierarchy.parents.tolist()):
        windings[index] = windings[parent] + orientations[index]
    return _build_material(polygons, hierarchy, (windings % 2 if is_even_odd else windings) != 0)


def fill_segments(segments: FloatArray, is_even_odd: bool) -> shapely.Geometry:
    """Apply a fill rule to (n, 2, 2) directed segments that form closed loops and may cross."""
    edges = shapely.linestrings(segments)
    faces = split_into_faces(edges)
    if not len(faces):
        return shapely.MultiPolygon()
    probes = shapely.get_coordinates(shapely.point_on_surface(faces))
    rays = np.stack([probes, probes], axis=1)
    rays[:, 1, 0] = segments[..., 0].max()
    tree, windings = shapely.STRtree(edges), np.zeros(len(faces), int)
    for start in range(0, len(faces), QUERY_BATCH_SIZE):
        face, edge = tree.query(shapely.linestrings(rays[start : start + QUERY_BATCH_SIZE]))
        (x0, y0), (x1, y1) = (segments[edge] - probes[start + face, None]).transpose(1, 2, 0)
        side = x0 * y1 - x1 * y0
        upwards, downwards = (y0 <= 0) & (y1 > 0) & (side > 0), (y0 > 0) & (y1 <= 0) & (side < 0)
        np.add.at(windings, start + face, upwards.astype(int) - downwards)
    return merge_faces(faces[(windings % 2 if is_even_odd else windings) != 0])


def split_into_faces(edges: GeometryArray) -> GeometryArray:
    """Return the faces into which two-point lines divide the plane."""
    if not len(edges):
        return edges
    sample = edges[:: len(edges) // 200 + 1]
    crossing_count = shapely.STRtree(edges).query(sample, "crosses").shape[1] / len(sample) / 2
    limits.enforce_limit(crossing_count * len(edges), limits.MAX_CROSSINGS, "crossing edges")
    noded = shapely.union_all(shapely.line_merge(shapely.multilinestrings(edges)))
    faces = shapely.get_parts(shapely.polygonize([noded]))
    return np.asarray(faces[shapely.area(faces) > 0])


def merge_faces(faces: GeometryArray) -> shapely.Geometry:
    """Return the union of faces from one call of `split_into_faces`."""
    return shapely.disjoint_subset_union_all(faces) if len(faces) else shapely.MultiPolygon()


def _find_larger_neighbours(polygons: GeometryArray, indices: IntArray) -> IntArray:
    """Return (2, m) pairs of an earlier polygon and one of `indices` whose boxes overlap."""
    tree, pairs = shapely.STRtree(polygons), [np.empty((2, 0), int)]
    if len(indices):
        overlap_count = estimate_overlap_count(tree, polygons[indices]) / 2
        limits.enforce_limit(overlap_count, limits.MAX_OVERLAPS, "overlaps between outlines")
    for start in range(0, len(indices), QUERY_BATCH_SIZE):
        batch = indices[start : start + QUERY_BATCH_SIZE]
        positions, others = tree.query(polygons[batch])
        pairs.append(np.array([others, batch[positions]])[:, others < batch[positions]])
    return np.concatenate(pairs, axis=1)


def _build_material(
    polygons: GeometryArray, hierarchy: Hierarchy, is_solid: BoolArray
) -> shapely.Geometry:
    """Combine polygons; `is_solid` has one entry for each and a last one for the exterior."""
    shell_of = np.arange(len(polygons))
    holes: dict[int, list[int]] = {}
    for index, parent in enumerate(hierarchy.parents.tolist()):
        if parent == index:
            continue
        if is_solid[index] and not is_solid[parent]:
            holes[index] = []
        elif is_solid[index]:
            shell_of[index] = shell_of[parent]
        elif is_solid[parent]:
            holes[int(shell_of[parent])].append(index)
    is_clean = not hierarchy.has_contacts and all(isinstance(p, shapely.Polygon) for p in polygons)
    regions = shapely.get_parts(
        [_subtract_holes(polygons[shell], polygons[holes[shell]], is_clean) for shell in holes]
    )
    material = shapely.multipolygons(regions) if len(regions) else shapely.MultiPolygon()
    return material if is_clean or material.is_valid else shapely.union_all(regions)


def _subtract_holes(
    shell: shapely.Geometry, holes: GeometryArray, is_clean: bool
) -> shapely.Geometry:
    if not len(holes):
        return shell
    if (shapely.get_type_id([shell, *holes]) == shapely.GeometryType.POLYGON).all():
        region = shapely.Polygon(shell.exterior, list(shapely.get_exterior_ring(holes)))
        if is_clean or region.is_valid:
            return region
    return shell.difference(shapely.union_all(holes))
