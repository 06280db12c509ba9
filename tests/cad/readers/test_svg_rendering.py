"""The material read from an SVG file is compared with the pixels that resvg paints."""

# ruff: noqa: E501 (one SVG fragment per line)

import io

import numpy as np
import pytest
import resvg_py
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import binary_erosion

from shapeopt.cad import DrawingError, read_shape

SCALE = 3
PLATE = '<rect x="10" y="10" width="100" height="60"/>'
DISC = 'cx="60" cy="40" r="20"'
FRAME = 'd="M10 10h100v60h-100z M40 20h40v40h-40z"'
ZIGZAG = 'points="15,65 35,20 45,60 52,22 100,50" fill="none" stroke="black" stroke-width="6"'
BODIES = {
    "percentages": '<rect x="10%" y="25%" width="50%" height="50%" rx="5%"/><circle cx="80%" cy="50%" r="10%"/>',
    "absolute units": '<rect x="0.1in" y="3mm" width="2cm" height="30pt"/>',
    "rounded corners": '<rect x="10" y="10" width="100" height="60" ry="45"/>',
    "ellipse and polygon": '<ellipse cx="30" cy="40" rx="20" ry="30"/><polygon points="60,5 110,70 55,60"/>',
    "path commands": '<path d="m10,40q20-40 40,0t40,0a15 10 30 1 1-20,25C50,80 40,50 30,70s-15-5-20-10z"/>',
    "child selector": f"<style>svg > g > path {{fill-rule: evenodd}} g g path {{fill: none}}</style><g><path {FRAME}/></g>",
    "specificity": f'<style>#a {{fill: white}} circle.b {{fill: black}}</style>{PLATE}<circle id="a" class="b" {DISC}/>',
    "rule beats attribute": f'<style>/* c */ .x,.y {{fill:#fff}}</style>{PLATE}<circle class="z y" fill="black" {DISC}/>',
    "style beats rule": f'<style>circle {{fill: black}}</style>{PLATE}<circle style="fill: white" {DISC}/>',
    "important": f'<style>circle {{fill: white !important}}</style>{PLATE}<circle style="fill: black" {DISC}/>',
    "attribute selector": f'{PLATE}<circle data-k="1" {DISC}/><defs><style><![CDATA[[data-k] {{fill: white}}]]></style></defs>',
    "current colour": f'{PLATE}<g color="white"><circle fill="currentColor" {DISC}/></g>',
    "colour notations": f'{PLATE}<circle fill="hsl(0, 0%, 100%)" {DISC}/><rect width="20" height="20" fill="rgba(0,0,0,0)"/>',
    "visibility override": f'<g visibility="hidden">{PLATE}<circle visibility="visible" {DISC}/></g>',
    "hole painted first": f'<circle fill="white" {DISC}/>{PLATE}',
    "island in hole": f'{PLATE}<circle fill="white" {DISC}/><circle cx="60" cy="40" r="8"/>',
    "patch over hole": f'{PLATE}<circle fill="white" {DISC}/><rect x="55" y="15" width="10" height="50"/>',
    "overlapping holes": f'{PLATE}<g fill="white"><circle {DISC}/><circle cx="75" cy="40" r="15"/></g>',
    "white cut": f'{PLATE}<rect x="50" width="10" height="80" fill="white"/>',
    "overlapping colours": f'{PLATE}<circle cx="100" cy="60" r="15" fill="navy"/>',
    "abutting shapes": '<g transform="rotate(10)"><rect x="20.1" width="30.2" height="40"/><rect x="50.3" width="30" height="50"/></g>',
    "zero opacity": f'{PLATE}<g opacity="0.0"><circle fill="white" {DISC}/></g><circle r="9" fill-opacity="0"/>',
    "faint highlight": f'{PLATE}<circle fill="white" opacity="0.2" {DISC}/>',
    "translucent group": f'<g opacity="0.7">{PLATE}<circle fill="white" {DISC}/></g>',
    "translucent overlap": f'<g fill-opacity="0.6">{PLATE}<circle {DISC}/></g>',
    "gradient": '<linearGradient id="g"><stop stop-color="navy"/><stop offset="1" stop-color="#300"/></linearGradient><rect x="9" y="9" width="50" height="40" fill="url(#g)"/>',
    "transformed clip": f'<clipPath id="c" transform="translate(9)"><circle {DISC}/></clipPath><g transform="skewX(10)" clip-path="url(#c)">{PLATE}</g>',
    "bounding box clip": '<clipPath id="c" clipPathUnits="objectBoundingBox"><circle cx=".5" cy=".5" r=".5"/></clipPath><rect x="10" y="10" width="100" height="60" style="clip-path: url(\'#c\')"/>',
    "clip rule": f'<clipPath id="c"><path clip-rule="evenodd" {FRAME}/></clipPath><circle cx="60" cy="40" r="35" clip-path="url(#c)"/>',
    "nested clips": f'<clipPath id="a"><rect width="60" height="80"/></clipPath><defs><circle id="d" {DISC}/></defs><clipPath id="c" clip-path="url(#a)"><use href="#d"/></clipPath><g clip-path="url(#c)">{PLATE}</g>',
    "clipped page fill": f'<clipPath id="c"><circle {DISC}/></clipPath><rect width="120" height="80" clip-path="url(#c)"/><rect x="2" y="2" width="9" height="9"/>',
    "mask": f'<mask id="m"><rect width="90" height="80" fill="white"/><circle {DISC}/></mask><g mask="url(#m)">{PLATE}</g>',
    "tinted page": f'<rect width="120" height="80" fill="#f0f0e0"/>{PLATE}<circle fill="#f0f0e0" {DISC}/>',
    "dark page": f'<rect width="100%" height="100%" fill="#111"/><g fill="white">{PLATE}</g><circle fill="#111" {DISC}/>',
    "oversize page": f'<rect x="-50" y="-50" width="500" height="500" fill="#135"/><g fill="orange">{PLATE}</g>',
    "page as path": f'<path d="M0 0H120V80H0z" fill="#ddd"/>{PLATE}',
    "beside the page": f'{PLATE}<circle cx="200" cy="40" r="30"/>',
    "wide ring": f'<circle {DISC} fill="none" stroke="black" stroke-width="4"/>',
    "mitre joins": f"<polyline {ZIGZAG}/>",
    "mitre limit": f'<polyline {ZIGZAG} stroke-miterlimit="10" stroke-linecap="square"/>',
    "round joins": f'<polyline {ZIGZAG} stroke-linejoin="round" stroke-linecap="round"/>',
    "bevel joins": '<rect x="20" y="20" width="70" height="40" stroke="black" stroke-width="12" stroke-linejoin="bevel"/>',
    "stretched stroke": '<circle transform="translate(60 40) scale(3 1)" r="15" fill="none" stroke="black" stroke-width="5"/>',
    "open wall": '<path d="M10 60 A50 50 0 0 1 110 60" fill="none" stroke="black" stroke-width="2"/>',
    "white slot": f'{PLATE}<path d="M30 40h60" stroke="white" stroke-width="10" stroke-linecap="round"/>',
    "white fill in wide stroke": f'<circle {DISC} fill="white" stroke="black" stroke-width="8"/>',
    "paint order": f'<circle {DISC} fill="white" stroke="black" stroke-width="12" paint-order="stroke"/>',
    "transform origin": '<rect x="40" y="30" width="40" height="20" transform="rotate(30)" transform-origin="center"/>',
    "symbol": '<symbol id="s" viewBox="0 0 10 10" preserveAspectRatio="xMaxYMin"><circle cx="9" cy="5" r="4"/></symbol><use href="#s" x="10" y="10" width="90" height="50"/>',
    "nested viewport": '<svg x="20" y="10" width="50%" height="50" viewBox="0 0 10 20" preserveAspectRatio="xMidYMid slice"><rect x="10%" width="50%" height="100%"/></svg>',
    "inherited through use": f'<defs><path id="p" {FRAME}/></defs><use href="#p" fill-rule="evenodd" x="3"/>',
}


def render_foreground(document):
    png = resvg_py.svg_to_bytes(
        svg_string=document, zoom=SCALE, background="white", dpi=96, skip_system_fonts=True
    )
    pixels = np.asarray(Image.open(io.BytesIO(bytes(png))).convert("L"), float)
    return np.abs(pixels - pixels[0, -1]) > 60


def assert_matches_renderer(directory, body):
    document = f'<svg xmlns="http://www.w3.org/2000/svg" width="120" height="80">{body}</svg>'
    expected = render_foreground(document)
    (directory / "a.svg").write_text(document)
    try:
        polygons = read_shape(directory / "a.svg").polygons
    except DrawingError:
        assert not binary_erosion(expected, np.ones((3, 3))).any()
        return
    y, x = (np.indices(expected.shape) + 0.5) / SCALE
    differs = shapely.contains_xy(polygons, x, -y) != expected
    # Anti-aliasing may decide the pixels along an edge either way.
    distances = shapely.distance(polygons.boundary, shapely.points(x[differs], -y[differs]))
    assert polygons.is_valid and distances.max(initial=0) < 1.5 / SCALE


@pytest.mark.parametrize("name", BODIES)
def test_material_matches_rendered_pixels(tmp_path, name):
    assert_matches_renderer(tmp_path, BODIES[name])
    assert read_shape(tmp_path / "a.svg").area > 100


@st.composite
def draw_element(draw):
    x, y, size = draw(st.integers(35, 85)), draw(st.integers(30, 50)), draw(st.integers(5, 16))
    geometry = draw(
        st.sampled_from(
            [
                f'circle r="{size}"',
                f'rect x="-{size}" y="-8" width="{2 * size}" height="16"',
                f'path d="M-{size} -9 L{size} 9 Q0 20 -{size} 9 L{size} -9z"',
            ]
        )
    )
    paint = draw(
        st.sampled_from(
            [
                'fill="black"',
                'fill="white"',
                'fill="none" stroke="black" stroke-width="4" stroke-linejoin="round"',
            ]
        )
    )
    clip = draw(st.sampled_from(["", 'clip-path="url(#c)"']))
    return f'<{geometry} {paint} {clip} transform="translate({x} {y}) rotate({draw(st.integers(0, 5)) * 18})"/>'


@settings(max_examples=40)
@given(st.lists(draw_element(), min_size=1, max_size=5))
def test_random_paint_stacks_match_rendered_pixels(tmp_path_factory, elements):
    clip = '<clipPath id="c"><circle cx="5" r="12"/></clipPath><circle cx="60" cy="40" r="9"/>'
    assert_matches_renderer(tmp_path_factory.mktemp("svg"), clip + "".join(elements))
