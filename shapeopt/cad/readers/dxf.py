"""Reads the model space of a DXF file as a CAD program shows it."""

import gc
import logging
import mmap
import re
from collections import Counter
from enum import IntEnum
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import ezdxf
import numpy as np
from ezdxf.lldxf.encoding import decode_mif_to_unicode
from ezdxf.lldxf.validator import is_binary_dxf_file, is_dxf_file

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Curve, Sketch, format_count
from shapeopt.cad.readers.dxf_blocks import BlockExpander, Stroke, Style
from shapeopt.cad.topology.projection import find_projection
from shapeopt.cad.topology.strokes import WidthThresholds, find_wide_strokes
from shapeopt.errors import InputError
from shapeopt.units import METRES_PER_UNIT

UNIT_CODES = {1: "in", 2: "ft", 4: "mm", 5: "cm", 6: "m", 13: "um"}
_SURVEY_FOOT_MM = 1_200_000 / 3937
CONVERTED_UNIT_CODES = {
    3: ("miles", 1_609_344.0),
    7: ("kilometres", 1e6),
    8: ("microinches", 25.4e-6),
    9: ("mils", 0.0254),
    10: ("yards", 914.4),
    11: ("angstroms", 1e-7),
    12: ("nanometres", 1e-6),
    14: ("decimetres", 100.0),
    15: ("decametres", 1e4),
    16: ("hectometres", 1e5),
    17: ("gigametres", 1e12),
    18: ("astronomical units", 1.495978707e14),
    19: ("light years", 9.4607304725808e18),
    20: ("parsecs", 3.0856775814914e19),
    21: ("US survey feet", _SURVEY_FOOT_MM),
    22: ("US survey inches", _SURVEY_FOOT_MM / 12),
    23: ("US survey yards", _SURVEY_FOOT_MM * 3),
    24: ("US survey miles", _SURVEY_FOOT_MM * 5280),
}
"""The other values of $INSUNITS: the unit's name, and its length in millimetres."""
MIN_MILLIMETRES_FOR_METRES = 1e12
"""From this length, a unit is converted to metres, which keeps coordinates within the limit."""
OUTLINE_COUNT_VARIABLE = "shapeopt outline entities"
"""A custom header variable. If it counts all the entities, the file has no annotation."""
WIDTH_THRESHOLDS = WidthThresholds(open_material=0.0, max_pen=0.0075, min_material=0.015)
DASH_LENGTH_CODE = 49
STANDARD_DASHED_PATTERN = re.compile("CENTER|HIDDEN|PHANTOM|DASH|DOT|DIVIDE|BORDER|ACAD_ISO")
_TEXT_RECORD_PATTERN = re.compile(rb"\n *0\r?\n[A-Z]")
_BINARY_RECORD_PATTERN = re.compile(rb"\0\0[A-Z]{3,}\0")
_ESCAPE_PATTERN = re.compile(r"\\U\+([0-9A-F]{4})", re.IGNORECASE)

logging.getLogger("ezdxf").addHandler(logging.NullHandler())  # It logs on styles and handles.


class _Rank(IntEnum):
    """The part consists of the strokes of the lowest rank that the file has."""

    OUTLINE = 0
    FILL = 1
    DASHED = 2
    HIDDEN = 3


def read_sketch(path: Path, config: ReadConfig) -> Sketch:
    """Read the visible, continuous curves of the model space, projected onto their plane."""
    declares_units = _scan_records(path)
    expander = BlockExpander()
    # The collector would repeatedly traverse ezdxf's objects, none of which is garbage yet.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        document = _load_document(path)
        expander.count_entities(document.modelspace())
        strokes = expander.expand_block(document.modelspace())
        sketch = _create_sketch(document, strokes, expander)
        texts = [stroke.points[0] for stroke in strokes if len(stroke.points) == 1]
        strokes = _select_strokes(
            [s for s in strokes if len(s.points) > 1], document, config, sketch
        )
        code = int(document.header.get("$INSUNITS", 0)) if declares_units else 0
    except InputError, MemoryError:
        raise
    except Exception as error:  # ezdxf raises arbitrary exception types for a damaged file.
        reason = " ".join(str(error).split()) or "it ends too early"
        raise InputError(f"not a DXF file that can be read: {reason}") from None
    finally:
        if was_collecting:
            gc.enable()
    scale = _apply_unit_code(code, config, sketch)
    if strokes:
        limits.check_coordinates(np.concatenate([stroke.points for stroke in strokes]))
        projection = scale * find_projection([stroke.points for stroke in strokes], sketch)
        sketch.curves = _make_curves(strokes, projection, scale, config, sketch)
        sketch.text_anchors = [point @ projection for point in texts]
    return sketch


@cache
def decode_name(name: str) -> str:
    r"""Decode the `\U+XXXX` and `\M+NXXXX` escapes that DXF before R2007 uses in names."""
    name = _ESCAPE_PATTERN.sub(lambda match: chr(int(match[1], 16)), decode_mif_to_unicode(name))
    return name.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _scan_records(path: Path) -> bool:
    """Enforce the entity limit without parsing, and return whether the file declares units.

    ezdxf gives a file without a header one that declares metres.
    """
    if not path.stat().st_size:
        raise InputError("the file is empty")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        is_binary = data[:18] == b"AutoCAD Binary DXF"
        pattern = _BINARY_RECORD_PATTERN if is_binary else _TEXT_RECORD_PATTERN
        count = sum(1 for _ in islice(pattern.finditer(data), limits.MAX_ENTITIES + 1))
        limits.enforce_limit(count, limits.MAX_ENTITIES, "entities")
        return data.find(b"$INSUNITS") >= 0


def _load_document(path: Path) -> Any:
    if not is_binary_dxf_file(str(path)) and not is_dxf_file(str(path)):
        raise InputError("not a DXF file")
    try:
        return ezdxf.filemanagement.readfile(path)
    except ezdxf.lldxf.const.DXFStructureError as error:
        from ezdxf import recover

        # Recovery would also accept a truncated file, and lose its last entities.
        if b"EOF" not in path.read_bytes()[-256:]:
            raise InputError("the file is truncated: it has no EOF record") from None
        document, auditor = recover.readfile(path)
        if auditor.has_errors:
            raise error
        return document


def _create_sketch(document: Any, strokes: list[Stroke], expander: BlockExpander) -> Sketch:
    layers = {decode_name(stroke.style.layer) for stroke in strokes if len(stroke.points) > 1}
    outline_count = document.header.custom_vars.get(OUTLINE_COUNT_VARIABLE)
    sketch = Sketch(
        layers=sorted(layers), may_have_annotation=outline_count != str(len(document.modelspace()))
    )
    if expander.skipped:
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(expander.skipped.items()))
        sketch.add_warning("unsupported_entities", f"ignored entities that are not curves: {kinds}")
    if expander.cut_count:
        count = format_count(expander.cut_count, "outline")
        sketch.add_warning("clipped", f"closed {count} along an XCLIP boundary")
    return sketch


def _apply_unit_code(code: int, config: ReadConfig, sketch: Sketch) -> float:
    """Set the sketch's units from $INSUNITS, and return the factor for its coordinates."""
    sketch.units = UNIT_CODES.get(code, sketch.units)
    if code not in CONVERTED_UNIT_CODES:
        return 1.0
    name, millimetres = CONVERTED_UNIT_CODES[code]
    if config.units in METRES_PER_UNIT:
        sketch.add_warning("units_overridden", f"the file declares {name}, which `units` overrides")
        return 1.0
    sketch.units = "m" if millimetres >= MIN_MILLIMETRES_FOR_METRES else "mm"
    sketch.add_note(f"converted from {name} to {sketch.units}")
    return millimetres / 1000 if sketch.units == "m" else millimetres


def _select_strokes(
    strokes: list[Stroke], document: Any, config: ReadConfig, sketch: Sketch
) -> list[Stroke]:
    """Return the strokes on the selected layers that by convention are outlines."""
    layer_table = {decode_name(layer.dxf.name).casefold(): layer for layer in document.layers}
    is_dashed = {
        linetype.dxf.name.upper(): any(
            tag.code == DASH_LENGTH_CODE and tag.value < 0 for tag in linetype.pattern_tags.tags
        )
        for linetype in document.linetypes
    }
    named_layers, selected_layers = config.named_layers, config.selected_layers

    def rank_style(style: Style) -> tuple[_Rank, str]:
        for name in map(decode_name, style.insertion_layers):
            entry = layer_table.get(name.casefold())
            if entry and entry.is_frozen() and name.casefold() not in named_layers:
                return _Rank.HIDDEN, f"in blocks on the frozen layer {name}"
        name, linetype = decode_name(style.layer), style.linetype
        entry = layer_table.get(name.casefold())
        is_named = name.casefold() in named_layers
        is_hidden = name.casefold() == "defpoints" or (
            entry and (entry.is_off() or entry.is_frozen())
        )
        if is_hidden and not is_named:
            return _Rank.HIDDEN, f"on the hidden layer {name}"
        if linetype == "BYLAYER" and entry and not is_named:
            linetype = entry.dxf.linetype.upper()
        # The name decides only for a line type that the file does not define.
        if is_dashed.get(linetype, bool(STANDARD_DASHED_PATTERN.match(linetype))):
            return _Rank.DASHED, f"of the dashed line type {decode_name(linetype)}"
        return (_Rank.FILL, "around hatches and fills") if style.is_filled else (_Rank.OUTLINE, "")

    style_counts = Counter(stroke.style for stroke in strokes)
    ranks = {
        style: rank_style(style)
        for style in style_counts
        if not selected_layers or decode_name(style.layer).casefold() in selected_layers
    }
    marked_layers = config.marked_layers
    marked = {style for style in ranks if decode_name(style.layer).casefold() in marked_layers}
    best_rank = min((rank for rank, _ in ranks.values()), default=_Rank.OUTLINE)
    kept = {style for style, (rank, _) in ranks.items() if rank == best_rank}
    kept |= {style for style in marked if ranks[style][0] == _Rank.DASHED}
    ignored_counts: Counter[str] = Counter()
    for style, (_, reason) in ranks.items():
        if style not in kept:
            ignored_counts[reason] += style_counts[style]
    for reason, count in ignored_counts.items():
        sketch.add_warning("hidden_curves", f"ignored {format_count(count, 'curve')} {reason}")
    return [stroke for stroke in strokes if stroke.style in kept]


def _make_curves(
    strokes: list[Stroke], projection: FloatArray, scale: float, config: ReadConfig, sketch: Sketch
) -> list[Curve]:
    """Project the strokes, replacing each wide polyline by the outlines of its band."""
    lines = [stroke.points @ projection for stroke in strokes]
    is_wide = np.array([bool(stroke.band) and stroke.is_donut for stroke in strokes])
    is_wide &= config.strokes != "outline"
    if any(stroke.band for stroke in strokes):
        widths = scale * np.array([stroke.width for stroke in strokes]) * ~is_wide
        size = float(np.ptp(np.concatenate(lines), axis=0).max())
        is_wide |= find_wide_strokes(lines, widths, size, WIDTH_THRESHOLDS, config)
        if wide_count := int(is_wide.sum()):
            sketch.add_note(f"read the width of {format_count(wide_count, 'polyline')} as material")
        if thin_count := int((widths[~is_wide] > 0).sum()):
            sketch.add_warning(
                "pen_width",
                f"ignored the width of {format_count(thin_count, 'polyline')}; "
                "`strokes='material'` reads it as a wall",
            )
    return [
        Curve(points, decode_name(stroke.style.layer))
        for stroke, line, is_band in zip(strokes, lines, is_wide, strict=True)
        for points in ([outline @ projection for outline in stroke.band] if is_band else [line])
    ]
