"""Wind distributions, and the CSV files of wind speeds and torque curves."""

import math

import numpy as np
import pytest
from pytest import approx

from shapeopt import InputError
from shapeopt.problems.rotor.turbine.config import SiteTable
from shapeopt.problems.rotor.turbine.specification import read_torque_curve
from shapeopt.problems.rotor.turbine.wind import build_wind_distribution, read_wind_file

SPEEDS = [4.5, 0.0, 7.25]


@pytest.fixture
def write_csv(tmp_path):
    def write_text(text, encoding="utf-8"):
        (tmp_path / "data.csv").write_bytes(text.encode(encoding))
        return tmp_path / "data.csv"

    return write_text


@pytest.mark.parametrize(
    "text",
    [
        "4.5\n0\n7.25\n",
        "speed\n4,5\n0\n7,25\n",
        "\ufeffTime,Wind Speed (m/s)\r\n00:00,4.5\r\n00:10,0\r\n00:20,7.25\r\n",
        "Zeit;Windrichtung;Windgeschwindigkeit\n1;270;4,5\n2;10;0\n;;\n3;90;7,25\n",
        "Wind log, roof\nLatitude,52.1\n\ntime,gust,speed\n,m/s,m/s\n1,9,4.5\n2,1,0\n3,12,7.25\n",
        "hour\tWS_avg\tWS_max\n1\t4.5\t9\n2\t0\t1\n3\t7.25\t12\nTotal\t11.75\t22\n",
        'time,speed\n1,"4,5"\n2,0\ntime,speed\n3,"7,25"\n',
        "2024-01-01 00:00,4.5\n2024-01-01 01:00,0\n2024-01-01 02:00,7.25\n",
    ],
)
def test_saved_forms_give_the_same_speeds(write_csv, text):
    speeds, weights, _ = read_wind_file(write_csv(text))
    assert speeds.tolist() == SPEEDS and weights.tolist() == [1, 1, 1]


def test_code_page_file_is_read(write_csv):
    path = write_csv("T (°C),speed\n3,4.5\n2,0\n1,7.25\n", "cp1252")
    assert read_wind_file(path)[0].tolist() == SPEEDS


def test_gaps_are_left_out_and_counted(write_csv):
    path = write_csv("time,speed\n1,\n2,4.5\n3,NaN\n4,-999\n5,0\n6,99.9\n7\n8,7.25\n")
    speeds, _, description = read_wind_file(path)
    assert speeds.tolist() == SPEEDS and "5 missing (62%)" in description


@pytest.mark.parametrize(
    ("header", "units", "expected"),
    [
        ("speed (knots)", None, 5.144),
        ("wind_speed_kt", None, 5.144),
        ("All speeds in knots\nspeed", None, 5.144),
        ("speed", "knots", 5.144),
        ("Wind km/h", None, 2.778),
        ("SPEED_MPH", None, 4.470),
        ("wind_speed_ms", None, 10),
    ],
)
def test_units_are_converted(write_csv, header, units, expected):
    speeds, _, _ = read_wind_file(write_csv(f"{header}\n10\n10\n"), units=units)
    assert speeds == approx([expected] * 2, abs=1e-3)


def test_hours_per_speed_are_weights(write_csv):
    site = SiteTable(wind_file=write_csv("speed,hours\n2,3000\n4,5000\n10,760\n"))
    wind = build_wind_distribution(site)
    assert wind.speeds == approx([2, 4, 10])
    assert wind.probabilities == approx(np.array([3000, 5000, 760]) / 8760)


def test_column_is_selected_by_heading(write_csv):
    path = write_csv("speed 10 m,speed 100 m\n3,5\n")
    assert read_wind_file(path, column="Speed 100 m")[0].tolist() == [5]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("speed\n3\n-2\n", {}, "line 3: the speed -2 m/s"),
        ("speed\n3\n140\n", {}, "line 3: the speed 140"),
        ("speed\n3\ncalm\n", {}, "line 3: the speed 'calm' is not a number"),
        ("speed 10 m,speed 100 m\n3,5\n", {}, "set `wind_column`.*'speed 100 m'"),
        ("1,5\n2,6\n", {}, "no header"),
        ("time,speed\n1,4,5\n", {}, "line 2: 3 cells below 2 headings"),
        ("speed (knots)\n3\n", {"units": "m/s"}, "states speeds in knots"),
        ("speed\n3\n", {"column": "ws"}, "no single column 'ws'"),
        ("speed\n-999\n", {}, "every value"),
        ("", {}, "no numbers"),
    ],
)
def test_unusable_wind_file_is_refused_with_the_cause(write_csv, text, options, message):
    with pytest.raises(InputError, match=message):
        read_wind_file(write_csv(text), **options)


def test_measured_sample_gives_the_energy_of_its_weibull_distribution(write_csv):
    quantiles = (np.arange(20_000) + 0.5) / 20_000
    speeds = 4.5 / math.gamma(1.5) * np.sqrt(-np.log(1 - quantiles))
    limits = {"cut_in_speed": 3, "cut_out_speed": 10}
    path = write_csv("speed\n" + "\n".join(map(str, speeds)))
    measured, exact = (
        build_wind_distribution(SiteTable(**source, **limits))
        for source in ({"wind_file": path}, {"mean_speed": 4.5})
    )
    energies = [np.power(wind.speeds, 3) @ wind.probabilities for wind in (measured, exact)]
    assert energies[0] == approx(energies[1], rel=1e-3)
    assert measured.mean_speed == approx(4.5, rel=1e-3)


def test_site_without_wind_between_cut_in_and_cut_out_is_refused():
    with pytest.raises(InputError, match="no wind between `cut_in_speed` 60"):
        build_wind_distribution(SiteTable(mean_speed=4.5, cut_in_speed=60))


@pytest.mark.parametrize(
    "text",
    ["0,0\n100,0.5\n", "PMG 200\nTorque (Nm);Voltage;Speed (RPM)\n0;0;0\n0,5;12;100\n"],
)
def test_torque_curve_is_read_by_heading_or_position(write_csv, text):
    assert read_torque_curve(write_csv(text)) == ((0, 0), (100, 0.5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rpm,torque (lb ft)\n0,0\n", "must be in N m"),
        ("rad/s,torque\n0,0\n", "needs one column rpm"),
        ("rpm,torque\n0,0\n100,\n", "line 3"),
        ("rpm;torque\n0;0\n1,000;4\n2,000;9\n", "'1,000' without a thousands separator"),
    ],
)
def test_unusable_torque_curve_is_refused_with_the_cause(write_csv, text, message):
    with pytest.raises(InputError, match=message):
        read_torque_curve(write_csv(text))
