import json
import sys

import numpy as np
import pytest

from shapeopt.evaluators.result_parser import parse_result, read_result
from shapeopt.protocols import ResultWarning


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content):
        (tmp_path / "result.json").write_bytes(content)
        return read_result(tmp_path / "result.json")

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        b'{"drag": 1.5}',
        '\r\n{"drag": 15e-1, "note": "é", "error": null}\r\n'.encode("utf-8-sig"),
        '{"drag": "1.5", "status": "ok"}'.encode("utf-16"),
        '{"drag": 1.5, "message": "température élevée"}'.encode("cp1252"),
        b'{"drag": 1.5, "message": "two\nlines"}',
        b'{"drag": [1.5], "history": [1, 2], "ragged": [1, [2]]}',
    ],
)
def test_encodings_and_number_forms_give_the_same_metrics(read_content, content):
    assert read_content(content).metrics == {"drag": 1.5}


@pytest.mark.parametrize(
    ("content", "status"),
    [
        ('{"drag": NaN}', "diverged"),
        ('{"drag": -nan, "lift": 1}', "diverged"),
        ('{"drag": -nan(ind)}', "diverged"),
        ('{"drag": 1.#INF}', "diverged"),
        ('{"drag": ********}', "diverged"),
        ('{"drag": 1e999}', "diverged"),
        ('{"drag": 1' + 400 * "0" + "}", "diverged"),
        ('{"drag": 1.797693e+308}', "diverged"),
        ('{"drag": -3.4028235e38}', "diverged"),
        ('{"drag": 1e30}', "diverged"),
        ('{"drag": "9.99e99"}', "diverged"),
        ('{"status": "invalid", "message": "no mesh"}', "invalid"),
        ('{"drag": 1,5}', "crashed"),
        ('{"drag": "1,5"}', "crashed"),
        ('{"drag": 1.', "crashed"),
        ("1.5", "crashed"),
        ("", "crashed"),
    ],
)
def test_unusable_number_is_a_failure(read_content, content, status):
    result = read_content(content.encode())
    assert (result.status, result.metrics) == (status, {})
    assert result.message


@pytest.mark.parametrize(
    ("entries", "status"),
    [
        ({"status": "not converged"}, "diverged"),
        ({"Status": "NOT_CONVERGED"}, "diverged"),
        ({"status": "did not converge"}, "diverged"),
        ({"status": "didn't converge"}, "diverged"),
        ({"status": "unconverged"}, "diverged"),
        ({"status": "Failed to converge"}, "diverged"),
        ({"status": "finished: maximum number of iterations"}, "diverged"),
        ({"terminationReason": "maxIterations"}, "diverged"),
        ({"status": "Failed"}, "crashed"),
        ({"status": "not ok"}, "crashed"),
        ({"status": "incomplete"}, "crashed"),
        ({"status": "completed with errors"}, "crashed"),
        ({"status": "fehlgeschlagen"}, "crashed"),
        ({"status": "timed out"}, "timeout"),
        ({"status": 3}, "crashed"),
        ({"status": False}, "crashed"),
        ({"success": False}, "crashed"),
        ({"success": "false"}, "crashed"),
        ({"success": np.False_}, "crashed"),
        ({"ok": 0}, "crashed"),
        ({"converged": False}, "diverged"),
        ({"is_converged": [True, False]}, "diverged"),
        ({"solver": {"converged": "no"}}, "diverged"),
        ({"solver": {"status": "diverged"}}, "diverged"),
        ({"diverged": True}, "diverged"),
        ({"failed": True}, "crashed"),
        ({"valid": False}, "invalid"),
        ({"error": "singular matrix"}, "crashed"),
        ({"error": {"message": "no licence"}}, "crashed"),
        ({"errors": ["mesh is inverted"]}, "crashed"),
        ({"exit_code": 2}, "crashed"),
        ({"exitflag": 0}, "diverged"),
        ({"lift": sys.float_info.max}, "diverged"),
        ({"lift": np.ma.masked}, "diverged"),
    ],
)
def test_reported_failure_is_not_a_score(entries, status):
    result = parse_result({"drag": 1.5, **entries}, "the function")
    assert (result.status, result.metrics) == (status, {})
    assert next(iter(entries)) in result.message


@pytest.mark.parametrize(
    "entries",
    [
        {"status": "Converged after 200 iterations"},
        {"status": "NORMAL TERMINATION"},
        {"status": "completed without errors"},
        {"status": 0},
        {"status": None},
        {"success": True, "converged": 1, "failed": False, "exit_code": 0, "exitflag": 1},
        {"error": 0.03, "convergence": 1e-6},
        {"error": "", "errors": []},
        {"error": "none"},
        {"error": {"l2": 0.1}},
        {"weld": {"failed": True, "status": "yielded"}},
        {"stiffness": 1e21},
    ],
)
def test_reported_success_is_a_score(entries):
    assert parse_result({"drag": 1.5, **entries}, "the function").metrics["drag"] == 1.5


def test_message_and_warnings_are_valid_utf_8(read_content):
    undecodable = b"temp\xe9rature".decode(errors="surrogateescape")
    output = {undecodable: 1, "message": undecodable, "warnings": [undecodable]}
    result = read_content(json.dumps(output).encode())
    assert (result.metrics, result.message) == ({"temp?rature": 1}, "temp?rature")
    assert result.warnings == (ResultWarning("solver", "temp?rature"),)
