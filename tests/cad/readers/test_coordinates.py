import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from shapeopt.cad import read_drawing, read_shape
from shapeopt.errors import InputError

TRIANGLE = shapely.Polygon([(0, 0), (1200.5, 0), (0, 800.25)])
X = (1 - np.cos(np.linspace(0, np.pi, 21))) / 2
UPPER, LOWER = (np.column_stack([X, k * np.sqrt(X) * (1 - X) + 0.0]) for k in (0.25, -0.1))
SELIG = np.vstack([UPPER[::-1], LOWER[1:]])
CAMBER, CHORD = (UPPER + LOWER) / 2, np.array([(0, 0), (1, 0)])


def format_rows(points):
    return "".join(f" {x:.6f}  {y:.6f}\n" for x, y in points)


@pytest.mark.parametrize(
    "text",
    [
        "0,0\n1200.5,0\n0,800.25\n",
        "\ufeffX,Y\r\n0,0\r\n1200.5,0\r\n0,800.25\r\n0,0\r\n",
        "x;y\n0;0\n1200,5;0\n0;800,25\n",
        "x;y\n0;0\n1.200,5;0\n0;800,25\n",
        'x,y\n0,0\n"1,200.5",0\n0,800.25\n',
        "x\ty\n0\t0\n1200,5\t0\n0\t800,25\n",
        "Bracket, rev 3\n,\nx,y\n0,0\n,\n\n1200.5,0\n0,800.25\n,\n",
        "Point,Y,X,Z\nA,0,0,5\nB,0,1200.5,5\nC,800.25,0,5\nTotal,800.25,1200.5,15\n",
        "1,0,0\n2,1200.5,0\n3,0,800.25\n",
        "# x y\n0   0\n1.2005E+03 0\n  0 800.25\n",
    ],
)
def test_spreadsheet_dialects_give_same_polygon(write_text, text):
    assert read_shape(write_text("list.csv", text)).polygons.equals(TRIANGLE)


@pytest.mark.parametrize("header", ["x_mm,y_mm", "X [mm],Y [mm]", "x (mm),y (mm)", "x,y\nmm,mm"])
def test_units_come_from_the_header(write_text, header):
    assert read_shape(write_text("list.csv", f"{header}\n0,0\n4,0\n0,3\n")).units == "mm"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n0,0\n4,O\n4,3\n0,3\n", "line 3"),
        ("x,y\n0,0\n4,0\n4,3\n0,\n", "line 5"),
        ("x,y\n0,0\n4,0\nsee note\n4,3\n0,3\n", "line 4"),
        ("x\ty\n0\t0\n1,200\t0\n0\t800\n", "decimals or thousands"),
        ("x;y\n0;0\n4,5;0\n0;3.5\n", "decimal comma"),
        ("0,0,7\n4,0,2\n0,3,9\n", "3 columns"),
        ("x_mm,y_in\n0,0\n4,0\n0,3\n", "different units"),
        ("n/a,0\n4,0\n4,3\n0,3\n", "line 1"),
        ("x,y\n", "no outline"),
        ("x,y\nabout 0,0\n4,0\n4,3\n0,3\n", "line 2"),
        ("x,y\n0,0\n4,0\n4,3\nunknown,3\n", "line 5"),
        ("x,y\n#DIV/0!,0\n4,0\n4,3\n0,3\n", "line 2"),
        ("#VALUE!,0\n4,0\n4,3\n0,3\n", "line 1"),
    ],
)
def test_ambiguous_list_is_refused_with_cause(write_text, text, cause):
    with pytest.raises(InputError, match=cause):
        read_shape(write_text("list.csv", text))


@pytest.mark.parametrize(
    "text",
    [
        "0,0\n9,0\n9,9\n0,9\n\n3,3\n6,3\n6,6\n3,6\n",
        "0,0\n9,0\n9,9\n0,9\n0,0\n3,3\n6,3\n6,6\n3,6\n3,3\n",
        "ring,x,y\na,0,0\na,9,0\na,9,9\na,0,9\nb,3,3\nb,6,3\nb,6,6\nb,3,6\n",
    ],
)
def test_loops_split_at_empty_row_closure_or_label(write_text, text):
    shape = read_shape(write_text("list.csv", text))
    assert (shape.area, shape.holes) == (72, 1)


def test_open_list_requires_wall(write_text):
    path = write_text("blade.txt", format_rows(UPPER))
    with pytest.raises(InputError, match="outline is open"):
        read_shape(path)
    assert read_shape(path, wall=0.01).area == approx(0.01 * shapely.LineString(UPPER).length, 0.01)


@pytest.mark.parametrize(
    "text",
    [
        "Foil\n" + format_rows(SELIG),
        format_rows(SELIG),
        "63 210\n" + format_rows(SELIG[::-1]),
        "Foil\n 21. 21.\n\n" + format_rows(UPPER) + "\n" + format_rows(LOWER),
        "Foil\nupper side\n" + format_rows(UPPER) + "lower side\n" + format_rows(LOWER),
        "Foil\nmeasured in 1932\n-2.0 3.0 -2.5 3.5\n"
        + format_rows(SELIG)
        + "\nThickness: 9,4 %\n12 3\n",
        "Foil\n1.0000 ......\n1.0 (0.0)\n" + format_rows(SELIG[1:]) + "\x1a25 0.04\n",
        "Foil\n" + format_rows(SELIG * 100),
        format_rows(UPPER) + format_rows(LOWER),
        format_rows(UPPER) + "\n" + format_rows(LOWER),
        format_rows(UPPER[::-1]) + "\n" + format_rows(LOWER[::-1]),
        "upper\n" + format_rows(UPPER[::-1]) + "lower\n" + format_rows(LOWER),
        "21\n" + format_rows(UPPER) + "21\n" + format_rows(LOWER),
        "# upper\n" + format_rows(UPPER) + "# lower\n" + format_rows(LOWER),
        "\n".join(map(format_rows, (UPPER, LOWER, CAMBER, CHORD))),
        "\n".join(map(format_rows, (CAMBER, UPPER, LOWER))),
        "\n".join(map(format_rows, (SELIG, CAMBER, CHORD))),
        "Mean line\n" + format_rows(CAMBER) + "Surface\n" + format_rows(SELIG),
        "Foil\n" + format_rows(SELIG) + "Chord line\n" + format_rows(CHORD),
        "Foil\n" + format_rows(SELIG) + "\nSkeleton\n" + format_rows(CAMBER[::5]),
        f"! AirfoilInfo\n{len(SELIG) + 1} NumCoords ! count\n0.25 0\n" + format_rows(SELIG),
        f'"DEFAULT" InterpOrd\n1 NonDimArea\n{len(SELIG) + 1} NumCoords\n! x/c y/c\n0.25 0\n'
        + format_rows(SELIG)
        + "1 NumTabs\n0.75 Re\n60 NumAlf\n"
        + "-180 0.1 0.5 0\n" * 60,
        "".join(f"{x:.8f},0,{y:.8f}\n" for x, y in SELIG),
        "X;Y;Z\n" + "".join(f"250;{x:.8f};{y:.8f}\n" for x, y in SELIG),
        "".join(f"1 {k} {x:.8f} {y:.8f} 0\n" for k, (x, y) in enumerate(SELIG, 1)),
        "".join(f"{x:.7E} {y:.7E}\n" for x, y in SELIG).replace("E", "D"),
        "".join(f"{x:9.6f}{y:9.6f}\n" for x, y in SELIG),
        "".join(f"{x:.6f}, {y:.6f} ! point\n" for x, y in SELIG),
        "xu,yu,xl,yl\n" + "".join(f"{a},{b},{c},{d}\n" for a, b, c, d in np.hstack([UPPER, LOWER])),
        "x/c y_upper y_lower\n"
        + "".join(f"{a} {b} {d}\n" for a, b, _, d in np.hstack([UPPER, LOWER])),
        "Foil\n" + format_rows(SELIG[:-1]) + "100.00 0.0\n",
        "Foil\n" + format_rows(SELIG).replace(".", ","),
        "Foil\n" + "".join(f"{x} {a} {b}\n" for (x, a), (_, b) in zip(UPPER, LOWER, strict=True)),
    ],
)
@pytest.mark.parametrize("suffix", [".dat", ".txt", ".csv"])
def test_airfoil_layouts_give_same_polygon(write_text, text, suffix):
    shape = read_shape(write_text(f"foil{suffix}", text))
    assert (shape.polygons ^ shapely.Polygon(SELIG)).area < 1e-6


def test_percent_chord_is_rescaled_unless_units_are_set(write_text):
    path = write_text("foil.dat", format_rows(SELIG * 100))
    assert "divided by 100" in read_drawing(path).warnings[0]
    assert read_shape(path, units="mm").bounds[2] == 100
    assert read_shape(path, default_units="mm").bounds[2] == 100


def test_malformed_airfoil_is_refused(write_text):
    with pytest.raises(InputError, match="outline is open"):
        read_shape(write_text("foil.dat", "Cowl\n21. 0.\n" + format_rows(UPPER)))
    with pytest.raises(InputError, match="line 12"):
        read_shape(
            write_text(
                "foil.dat", f"Foil\n{format_rows(SELIG[:10])}0.5 O.1\n{format_rows(SELIG[10:])}"
            )
        )


def test_wkt_reads_lines_and_refuses_malformed_text(write_text):
    assert read_shape(write_text("a.wkt", "LINESTRING (0 0, 9 0)"), wall=1).bounds[3] == 0.5
    assert read_shape(write_text("a.wkt", "polygon z ((0 0 1, 4 0 1, 0 3 1, 0 0 1))\r\n")).area == 6
    bow = read_drawing(write_text("a.wkt", "POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))"))
    assert bow.shape.area == 2 and "crosses itself at (1, 1)" in bow.warnings[0]
    for text in ("", "POLYGON ((0 0, 1", "POLYGON EMPTY", "POLYGON ((0 0, nan 0, 1 1, 0 0))"):
        with pytest.raises(InputError):
            read_shape(write_text("a.wkt", text))


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#WERT!", "#NV", "#####", "#YOK", "#¡REF!"])
@pytest.mark.parametrize(
    ("name", "delimiter"), [("p.csv", ","), ("p.csv", ";"), ("p.dat", "\t"), ("p.dat", " ")]
)
def test_spreadsheet_error_cell_is_not_a_comment(tmp_path, name, delimiter, cell):
    rows = ["x|y", "1|0", "0.5|0.1", "0.2|0.1", f"{cell}|0.05", "0|0", "0.5|-0.1", "1|0"]
    (tmp_path / name).write_text("\n".join(rows).replace("|", delimiter))
    with pytest.raises(InputError, match="line 5"):
        read_shape(tmp_path / name)


@pytest.mark.parametrize(
    "title", ["#NACA 2412", "#NACA2412", "#RAE 2822", "# NACA 0012", "## 2412", "#0.5|0.1"]
)
@pytest.mark.parametrize("delimiter", [",", " "])
def test_commented_title_or_row_is_ignored(tmp_path, delimiter, title):
    (tmp_path / "p.csv").write_text(f"{title}\n0|0\n4|0\n0|3\n0|0".replace("|", delimiter))
    assert read_shape(tmp_path / "p.csv").area == 6


@pytest.mark.parametrize(
    ("text", "units"),
    [
        ("0mm\t0mm\t0mm\n40mm\t0mm\t0mm\n0mm\t30mm\t0mm\n", "mm"),
        ("0 mm 0 mm\n40 mm 0 mm\n0 mm 30 mm\n", "mm"),
        ("x,y\n0 MM,0\n4 cm,0\n0,30.0 mm\n", "mm"),
        ("0,0in;0,0in\n40,0in;0,0in\n0,0in;30,0in\n", "in"),
        ('0" 0"\n40" 0"\n0" 30"\n', "in"),
        ("0µm,0µm\n40µm,0µm\n0µm,30µm\n", "um"),
        ("x [\u03bcm],y [\u03bcm]\n0,0\n40,0\n0,30\n", "um"),
        ("x (microns) y (microns)\n0 0\n40 0\n0 30\n", "um"),
        ("Bracket\nUnits: cm\n0 0\n40 0\n0 30\n", "cm"),
    ],
)
def test_units_after_numbers_and_in_titles(write_text, text, units):
    shape = read_shape(write_text("list.txt", text))
    assert (shape.units, shape.area) == (units, approx(600))


@pytest.mark.parametrize(
    "text",
    [
        "x [µm],y [µm]\n0,0\n40,0\n0,30\n",
        "x_µm;y_µm\n0;0\n40;0\n0;30\n",
        "x,y\nµm,µm\n0,0\n40,0\n0,30\n",
        "Units: µm\n0 0\n40 0\n0 30\n",
        "0µm,0µm\n40µm,0µm\n0µm,30µm\n",
    ],
)
def test_micro_sign_in_windows_1252_is_refused_by_encoding(write_text, text):
    path = write_text("list.csv", text, "cp1252")
    with pytest.raises(InputError, match="UTF-8"):
        read_shape(path)
    assert read_shape(path, units="um").area == 600


def test_accent_in_windows_1252_title_is_harmless(write_text):
    path = write_text(
        "list.csv", "Profil géométrique, Höhe\nx_mm,y_mm\n0,0\n40,0\n0,30\n", "cp1252"
    )
    assert (read_shape(path).units, read_shape(path).area) == ("mm", 600)


def test_unsupported_unit_is_refused(write_text):
    for header in ("x [km],y [km]", "x (0.1 mm),y (0.1 mm)"):
        with pytest.raises(InputError, match="unit of column"):
            read_shape(write_text("list.csv", f"{header}\n0,0\n40,0\n0,30\n"))


def test_lower_surface_may_end_early(write_text):
    shape = read_shape(write_text("foil.txt", format_rows(UPPER) + format_rows(LOWER[:14])))
    assert shape.area == approx(shapely.Polygon([*UPPER[::-1], *LOWER[:14]]).area, rel=1e-4)


@pytest.mark.parametrize("separator", ["999.0 999.0\n", "\n", "Flap\n", ""])
def test_multi_element_airfoil_keeps_every_element(write_text, separator):
    text = "Wing\n" + format_rows(SELIG) + separator + format_rows(SELIG * 0.3 + (1.02, -0.1))
    shape = read_shape(write_text("wing.dat", text))
    assert (shape.regions, shape.area) == (2, approx(1.09 * shapely.Polygon(SELIG).area, rel=1e-4))


@pytest.mark.parametrize(
    "text",
    [
        "thick\n" + format_rows(SELIG) + "thin\n" + format_rows(SELIG * (1, 0.5)),
        format_rows(SELIG) + format_rows(SELIG * (1, 0.5)),
        "\n".join(map(format_rows, (UPPER, LOWER, UPPER * (1, 0.5), LOWER * (1, 0.5)))),
        "x,y,z\n" + "".join(f"{x},{y / z},{z}\n" for z in (1, 2) for x, y in SELIG),
        "x,y,z\n"
        + "".join(
            f"{x / k + 0.1 * z},{y / k},{z}\n" for z, k in ((0, 1), (1, 2**0.5)) for x, y in SELIG
        ),
    ],
)
def test_overlapping_sections_are_selected_by_part(write_text, text):
    path = write_text("sections.txt", text)
    with pytest.raises(InputError, match="`part=2`"):
        read_shape(path)
    area = shapely.Polygon(SELIG).area
    assert [read_shape(path, part=k).area for k in (1, 2)] == approx([area, area / 2], rel=1e-4)


@pytest.mark.parametrize(
    "text", ["0,0\n4,4\n4,0\n0,4\n", "0,0\n9,0\n9,9\n0,9\n3,3\n6,3\n6,6\n3,6\n"]
)
def test_self_intersecting_list_is_refused(write_text, text):
    with pytest.raises(InputError, match="crosses itself"):
        read_shape(write_text("list.csv", text))


def test_table_that_is_100_wide_is_not_rescaled(write_text):
    assert read_shape(write_text("a.dat", "100 0\n100 20\n0 20\n0 0\n")).area == 2000
    table = "x,y\n" + "".join(f"{x},{y}\n" for x, y in SELIG * 100)
    assert read_shape(write_text("a.csv", table)).bounds[2] == 100


def test_separate_centre_lines_stay_separate(write_text):
    text = format_rows(UPPER) + "\n" + format_rows(-UPPER + (0.2, -0.1))
    assert read_shape(write_text("blades.txt", text), wall=0.01).regions == 2


@settings(max_examples=80)
@given(
    radii=st.lists(st.integers(30, 99), min_size=5, max_size=24),
    delimiter=st.sampled_from([",", ";", "\t", " ", ", ", "|"]),
    preamble=st.sampled_from(
        ["", "Profile 7\n", "# exported\n\n", "x{0}y\n", "Part\nX (mm){0}Y (mm)\n"]
    ),
    empty_rows=st.sets(st.integers(0, 24), max_size=3),
    repeats_first=st.booleans(),
    start=st.integers(0, 359),
)
def test_formatting_does_not_change_polygon(
    tmp_path_factory, radii, delimiter, preamble, empty_rows, repeats_first, start
):
    points = radii * np.exp(
        1j * (np.radians(start) + np.arange(len(radii)) * 2 * np.pi / len(radii))
    )
    points = np.column_stack([points.real, points.imag]).round(4)
    lines = [
        f"{x:.4f}{delimiter}{y:.4f}\r\n" + "\r\n" * (index in empty_rows)
        for index, (x, y) in enumerate([*points, *points[:repeats_first]])
    ]
    path = tmp_path_factory.mktemp("list") / "a.txt"
    path.write_text(preamble.format(delimiter) + "".join(lines), newline="")
    assert read_shape(path, gap=100).polygons.equals(shapely.Polygon(points))
