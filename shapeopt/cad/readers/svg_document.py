"""Parses an SVG file's XML, applies its style sheets, and measures its page."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import cssselect2
import numpy as np
import tinycss2

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Sketch
from shapeopt.errors import InputError

MILLIMETRES_PER_UNIT = {"mm": 1.0, "cm": 10.0, "in": 25.4, "pt": 25.4 / 72, "pc": 25.4 / 6}
MILLIMETRES_PER_PIXEL = 25.4 / 96
FONT_SIZE_PIXELS = 16.0
PIXELS_PER_UNIT = {
    **{"": 1.0, "px": 1.0, "em": FONT_SIZE_PIXELS, "ex": FONT_SIZE_PIXELS / 2},
    **{unit: length / MILLIMETRES_PER_PIXEL for unit, length in MILLIMETRES_PER_UNIT.items()},
}
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_LENGTH_PATTERN = re.compile(rf"\s*({NUMBER})\s*([a-zA-Z]*|%)\s*")
_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"


class Page(NamedTuple):
    """The root viewport.

    Attributes:
        scale: Length of a user unit along x and y, in the sketch's units.
        box: x, y, width and height in user units; None if the file gives no size.
    """

    scale: FloatArray
    box: FloatArray | None


def load_document(path: Path) -> Element:
    """Parse a file, with each element's CSS declarations merged into its attributes.

    Raises:
        InputError: The file is not SVG, or exceeds a limit once `use` is expanded.
    """
    with path.open("rb") as file:
        try:
            for count, (_, root) in enumerate(ElementTree.iterparse(file), 1):  # noqa: B007
                limits.enforce_limit(count, limits.MAX_SVG_ELEMENTS, "elements")
        except (ElementTree.ParseError, LookupError) as error:
            raise InputError(f"not an SVG file that can be read: {error}") from None
    if get_tag(root) != "svg":  # The root is the last element to end.
        raise InputError("not an SVG file: its root element is not <svg>")
    _enforce_expansion_limits(root)
    _apply_style_sheets(root)
    return root


def get_tag(element: Element) -> str:
    """Return the element's name without its namespace."""
    return element.tag.rpartition("}")[2]


def get_link_id(element: Element) -> str:
    """Return the id to which the element's `href` refers."""
    return (element.get("href") or element.get(_XLINK_HREF, "")).strip().removeprefix("#")


def index_elements(root: Element) -> dict[str, Element]:
    """Return the first element with each id."""
    return {e.attrib["id"]: e for e in reversed(list(root.iter())) if e.get("id")}


def parse_numbers(text: str) -> list[float]:
    """Return the numbers in an attribute value."""
    return [float(number) for number in re.findall(NUMBER, text)]


def parse_svg_length(text: str | None, reference: float, default: float = 0.0) -> float:
    """Convert a length to user units; `reference` is the length of 100%."""
    match = _LENGTH_PATTERN.fullmatch(text or "")
    factor = match and (
        reference / 100 if match[2] == "%" else PIXELS_PER_UNIT.get(match[2].lower())
    )
    return float(match[1]) * factor if match and factor is not None else default


def parse_view_box(element: Element) -> FloatArray | None:
    """Return the element's `viewBox` as x, y, width and height, if it has one."""
    box = parse_numbers(element.get("viewBox", ""))
    if box and (len(box) != 4 or min(box[2:]) <= 0):
        raise InputError(f"viewBox {element.get('viewBox')!r} needs a positive width and height")
    return np.array(box) if box else None


def compute_viewport_scale(element: Element, sides: FloatArray, box: FloatArray) -> FloatArray:
    """Return the x and y scale that fits the view `box` into `sides`, which may contain NaN."""
    scale = sides / box[2:]
    aspect = element.get("preserveAspectRatio", "")
    if aspect.strip() != "none" or np.isnan(sides).any():
        scale[:] = np.nanmax(scale) if "slice" in aspect else np.nanmin(scale)
    return scale


def measure_page(root: Element, config: ReadConfig, sketch: Sketch) -> Page:
    """Measure the root viewport, and set the sketch's units. The user origin is kept."""
    matches = [_LENGTH_PATTERN.fullmatch(root.get(name, "")) for name in ("width", "height")]
    lengths = [(float(m[1]), m[2].lower()) if m else (math.nan, "%") for m in matches]
    is_physical = any(unit in MILLIMETRES_PER_UNIT for _, unit in lengths)
    requested = "px" if is_physical else config.units or config.default_units
    pixel = {"px": MILLIMETRES_PER_PIXEL, "pt": MILLIMETRES_PER_UNIT["pt"]}.get(requested or "", 1)
    factors = {"": pixel, "px": pixel, **MILLIMETRES_PER_UNIT}
    sides = np.array([amount * factors.get(unit, math.nan) for amount, unit in lengths])
    sides[sides <= 0] = math.nan
    scale, box = np.full(2, float(pixel)), parse_view_box(root)
    if pixel == 1:
        sketch.add_note("lengths are in user units; `units='px'` is 96 per inch, `units='pt'` 72")
    else:
        sketch.units = "mm"
        if not is_physical or box is None:
            sketch.add_note(f"assumed {25.4 / pixel:.0f} {requested} per inch")
    if box is not None and not np.isnan(sides).all():
        scale = compute_viewport_scale(root, sides, box)
    elif box is None and not np.isnan(sides).any():
        box = np.array([0, 0, *sides / scale])
    limits.check_coordinates(np.append(scale, () if box is None else box))
    return Page(scale, box)


def _enforce_expansion_limits(root: Element) -> None:
    elements = index_elements(root)
    sizes: dict[Element, tuple[int, int]] = {}

    def measure_subtree(element: Element, depth: int) -> tuple[int, int]:
        limits.enforce_limit(depth, limits.MAX_NESTING_DEPTH, "levels of nested groups and <use>")
        if element not in sizes:
            children = list(element)
            if get_tag(element) == "use" and get_link_id(element) in elements:
                children.append(elements[get_link_id(element)])
            count, byte_count = 1, len(element.get("d", "")) + len(element.get("points", ""))
            for child in children:
                child_count, child_bytes = measure_subtree(child, depth + 1)
                count, byte_count = count + child_count, byte_count + child_bytes
            limits.enforce_limit(count, limits.MAX_SVG_ELEMENTS, "elements with <use> expanded")
            limits.enforce_limit(byte_count, limits.MAX_TEXT_BYTES, "bytes with <use> expanded")
            sizes[element] = count, byte_count
        return sizes[element]

    measure_subtree(root, 0)


def _apply_style_sheets(root: Element) -> None:
    """Run the CSS cascade: attributes, then rules, then `style`, then `!important`."""
    matcher = cssselect2.Matcher()
    for sheet in (element for element in root.iter() if get_tag(element) == "style"):
        for rule in _iterate_rules(tinycss2.parse_stylesheet("".join(sheet.itertext()))):
            try:
                selectors = cssselect2.compile_selector_list(rule.prelude)
            except cssselect2.SelectorError:
                continue  # CSS ignores a rule with an invalid selector.
            for selector in selectors:
                matcher.add_selector(selector, _parse_declarations(rule.content))
    updates = []
    for wrapper in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree():
        element = wrapper.etree_element
        matched = [
            item for *_, pseudo, items in matcher.match(wrapper) if not pseudo for item in items
        ]
        declarations = sorted(
            matched + _parse_declarations(element.get("style", "")), key=lambda d: d[0]
        )
        updates.append((element, {name: value for _, name, value in declarations}))
    for element, properties in updates:
        element.attrib.update(properties)


def _iterate_rules(rules: Iterable[Any]) -> Iterator[Any]:
    """Yield the style rules that apply on a screen."""
    for rule in rules:
        if rule.type == "qualified-rule":
            yield rule
        elif rule.type == "at-rule" and rule.lower_at_keyword == "media":
            is_screen = tinycss2.serialize(rule.prelude).strip().lower() in ("screen", "all")
            yield from _iterate_rules(
                tinycss2.parse_rule_list(rule.content or "") if is_screen else ()
            )


def _parse_declarations(content: Any) -> list[tuple[bool, str, str]]:
    """Return each declaration's importance, property name and value."""
    return [
        (item.important, item.lower_name, tinycss2.serialize(item.value).strip())
        for item in (tinycss2.parse_blocks_contents(content, skip_comments=True) if content else ())
        if item.type == "declaration"
    ]
