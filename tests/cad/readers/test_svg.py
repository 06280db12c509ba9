import math

import pytest
from pytest import approx

from shapeopt.cad import read_drawing, read_shape
from shapeopt.errors import InputError

ELL = '<path d="M0 0 h4 v1 h-3 v2 h-1 z"/>'  # Area 6, centroid (1.5, 1) with y down.


@pytest.fixture
def write_svg(write_text):
    def save_document(body, page='width="100mm" height="100mm" viewBox="0 0 100 100"'):
        namespaces = (
            'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
            'xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape"'
        )
        return write_text("drawing.svg", f"<svg {namespaces} {page}>{body}</svg>")

    return save_document


def test_y_is_flipped_once(write_svg):
    assert read_shape(write_svg(ELL)).centroid == approx((1.5, -1))
    assert read_shape(write_svg(f'<g transform="scale(1,-1)">{ELL}</g>')).centroid == approx(
        (1.5, 1)
    )


@pytest.mark.parametrize(
    ("page", "units", "width"),
    [
        ('width="20mm" height="20mm" viewBox="-5 -5 100 100"', "mm", 0.8),
        ('width="1in" height="2in" viewBox="0,0,10,10"', "mm", 10.16),
        ('width="72pt" height="72pt" viewBox="0 0 4 4"', "mm", 25.4),
        ('width="10cm" height="10cm"', "mm", 4 * 25.4 / 96),
        ('width="200" height="200" viewBox="0 0 100 100"', "unspecified", 8),
        ('width="100%" viewBox="0 0 100 100"', "unspecified", 4),
        ("", "unspecified", 4),
    ],
)
def test_page_size_sets_scale_and_units(write_svg, page, units, width):
    shape = read_shape(write_svg(ELL, page))
    assert (shape.units, shape.bounds[2]) == (units, approx(width, rel=1e-12))


def test_units_px_converts_to_millimetres_with_note(write_svg):
    drawing = read_drawing(write_svg(ELL, ""), units="px")
    assert (drawing.shape.units, drawing.shape.bounds[2]) == ("mm", approx(4 * 25.4 / 96))
    assert "96 px" in drawing.notes[0]


def test_nested_transforms_and_use(write_svg):
    body = (
        '<defs><circle id="c" r="2"/></defs><g transform="translate(30 0)">'
        '<g transform="skewX(40) scale(3,-1)"><use xlink:href="#c" x="5"/></g></g>'
    )
    shape = read_shape(write_svg(body))
    assert (shape.area, shape.centroid) == (approx(12 * math.pi, rel=2e-4), approx((45, 0)))


def test_flipped_arc_and_bezier_areas(write_svg):
    half_disc = '<path transform="scale(1,-1)" d="M0 0 A5 5 0 0 1 10 0 z"/>'
    assert read_shape(write_svg(half_disc)).bounds == approx((0, -5, 10, 0), abs=1e-3)
    assert read_shape(write_svg('<path d="M0 0 Q5 12 10 0 z"/>')).area == approx(40, rel=2e-4)
    assert read_shape(write_svg('<path d="M0 0 C0 8 10 8 10 0 z"/>')).area == approx(48, rel=2e-4)


@pytest.mark.parametrize(
    ("body", "area"),
    [
        ('<path fill-rule="evenodd" d="M0 0h9v9h-9z M3 3h3v3h-3z"/>', 72),
        ('<path d="M0 0h9v9h-9z M3 3h3v3h-3z"/>', 81),
        ('<path d="M0 0h9v9h-9z M3 3v3h3v-3z"/>', 72),
        ('<path fill="none" stroke="red" d="M0 0h9v9h-9z M3 3h3v3h-3z"/>', 72),
        ('<path d="M0 0h9v9h-9z"/><path fill="white" d="M3 3h3v3h-3z"/>', 72),
        ('<path d="M0 0h9v9h-9z"/><path d="M3 3h9v3h-9z"/>', 90),
        ('<path fill="red" stroke="black" d="M0 0h9v9h-9"/>', 81),
        (f'<rect width="100%" height="100%" fill="white"/>{ELL}', 6),
        (f'{ELL}<rect width="99" height="99" fill="none" stroke="black"/>', 6),
        (f'{ELL}<circle r="50" style="display:none"/><circle r="9" opacity="0"/><path/>', 6),
        (f'{ELL}<marker><circle r="9"/></marker><mask><circle r="9"/></mask>', 6),
        (f'<switch>{ELL}<circle r="9"/></switch>', 6),
        (f'<symbol id="s" viewBox="0 0 9 9">{ELL}</symbol><use href="#s" width="18"/>', 24),
        (f'{ELL}<svg x="10">{ELL}</svg>', 12),
    ],
)
def test_material_area(write_svg, body, area):
    assert read_shape(write_svg(body)).area == approx(area)


def test_layers_select_groups_and_text_is_reported(write_svg):
    body = (
        f'<g inkscape:groupmode="layer" inkscape:label="Part" id="a">{ELL}</g>'
        '<g id="notes"><rect x="20" width="5" height="5"/><text>A</text></g>'
    )
    drawing = read_drawing(write_svg(body), layers=["part"])
    assert (drawing.shape.area, drawing.layers) == (6, ("Part", "notes"))
    assert drawing.warnings == ("ignored 1 text",)


@pytest.mark.parametrize("body", ['<path d="M0 0 L5"/>', "<g>", '<path d="M0 0 L1e999 0 0 5z"/>'])
def test_damaged_files_are_refused(write_svg, body):
    with pytest.raises(InputError):
        read_shape(write_svg(body))


PLATE = 'x="10" y="10" width="80" height="50"'
WINDOW = 'x="30" y="20" width="20" height="20"'
PEN = 'stroke="black" stroke-width="0.3"'


@pytest.mark.parametrize(
    ("body", "area"),
    [
        (f'<rect {PLATE}/><rect {WINDOW} fill="maroon"/>', 3600),
        (f'<g fill="#ccc" {PEN}><rect {PLATE}/><rect {WINDOW}/></g>', 3600),
        (f'<g fill="white" {PEN}><rect {PLATE}/><rect {WINDOW}/></g>', 3600),
        (f'<g fill="white" {PEN}><rect {WINDOW}/><rect {PLATE}/></g>', 4000),
        (f'<rect {PLATE}/><rect {WINDOW} fill="none" {PEN}/>', 4000),
        (f'<rect {PLATE}/><rect {WINDOW} fill="none" stroke="white" stroke-width="0.3"/>', 3600),
        (f'<rect {PLATE}/><rect x="80" y="20" width="15" height="10" fill="white" {PEN}/>', 3900),
        (f'<g fill="none"><rect {PLATE} {PEN}/><rect {WINDOW} stroke="white"/></g>', 4000),
        (f'<g fill="none" {PEN}><rect {PLATE}/><rect {WINDOW} stroke-opacity="0"/></g>', 4000),
        (
            f'<g fill="none" {PEN}><rect {PLATE}/><rect {WINDOW} style="stroke-dasharray:2"/></g>',
            4000,
        ),
        (f'<g fill="none" {PEN}><rect {PLATE}/><rect {WINDOW} stroke-dasharray="5,0"/></g>', 3600),
        (f'<rect {PLATE} fill="none" {PEN} stroke-dasharray="2 1"/>', 4000),
        (f'<rect {PLATE} fill="#ccc"/><rect {PLATE} fill="none" {PEN}/>', 4000),
        (f'<rect {PLATE} fill="white"/>', 4000),
        (f'<style>:root{{--c:#fff}}</style><rect {PLATE}/><rect {WINDOW} fill="var(--c)"/>', 3600),
        (
            f'<style>@media print{{#a{{fill:#fff}}}}</style><rect {PLATE}/><rect id="a" {WINDOW}/>',
            4000,
        ),
        (f'<rect {PLATE}/><g id="dimensions"><path d="M10 70l5 1v-2z"/></g>', 4000),
        ('<rect width="100" height="100"/><circle cx="50" cy="50" r="10" fill="white"/>', 9685.9),
        ('<rect x="50" width="300" height="10"/><rect x="200" y="20" width="9" height="9"/>', 3081),
    ],
)
def test_outlines_and_guides(write_svg, body, area):
    assert read_shape(write_svg(body)).area == approx(area, rel=1e-5)


@pytest.mark.parametrize("page", ['viewBox="0 0 99 99"', 'width="99px" height="99px"', ""])
@pytest.mark.parametrize("keyword", ["units", "default_units"])
def test_units_pt_is_72_per_inch(write_svg, page, keyword):
    shape = read_shape(write_svg(ELL, page), **{keyword: "pt"})
    assert (shape.units, shape.bounds[2]) == ("mm", approx(4 * 25.4 / 72))


def test_ambiguous_page_fill_and_stroke_width_name_their_option(write_svg):
    path = write_svg(f'<rect width="100" height="100"/><rect {PLATE} fill="white"/>')
    with pytest.raises(InputError, match="`solid='dark'`"):
        read_shape(path)
    assert [read_shape(path, solid=tone).area for tone in ("dark", "light")] == [6000, 4000]
    path = write_svg(f'<rect {PLATE} fill="none" stroke="black" stroke-width="2"/>')
    with pytest.raises(InputError, match="`strokes='outline'`"):
        read_shape(path)
    assert [read_shape(path, strokes=mode).area for mode in ("outline", "material")] == [4000, 520]


def test_wall_overrides_stroke_width(write_svg):
    path = write_svg('<path d="M10 50h80" stroke="black" stroke-width="9"/>')
    assert read_shape(path, wall=2).area == approx(160 + math.pi, rel=1e-3)
