import pytest

from shapeopt.problems.scores import ShapeEvaluation, peak
from shapeopt.protocols import Result, ResultWarning


def build_curve(*ratios):
    results = [Result("ok", {"cp": 0.3 - (tsr - 0.83) ** 2, "tsr": tsr}) for tsr in ratios]
    return [ShapeEvaluation(name="rotor", result=result) for result in results]


def test_peak_interpolates_and_never_extrapolates():
    assert peak(build_curve(1.0, 0.4, 0.6, 0.8)) == pytest.approx((0.83, 0.3))
    assert peak(build_curve(0.4, 0.6, 0.8)) is None


def test_json_entry_has_warnings_as_codes_and_in_message():
    result = Result("ok", {"cp": 0.2}, warnings=(ResultWarning("gaps_sealed", "gap closed"),))
    entry = ShapeEvaluation(name="rotor", result=result).to_json()
    assert entry["message"] == "gap closed"
    assert entry["warnings"] == [{"code": "gaps_sealed", "message": "gap closed"}]
