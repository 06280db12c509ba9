"""`shapeopt evolve` as a process that is killed or interrupted, and its dry run."""

import os
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

kills = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/kills.py"))
BLOCKING_SOLVER = """
import pathlib, time

def score(shape):
    calls = pathlib.Path(__file__).with_name("s.py.calls")
    with calls.open("a") as file:
        file.write(shape.digest + "\\n")
    if len(calls.read_text().split()) == 4:
        time.sleep(120)
    return {"ratio": shape.area}
"""


def test_killed_run_loses_and_repeats_no_solve_for_any_worker_count(tmp_path):
    counts = kills["run_kill_trial"](tmp_path, 2, ["--no-surrogate"])
    assert counts.pop("solves") > 30 and counts.pop("kills") >= 1
    assert counts == {"lost": 0, "repeated": 0, "left running": 0, "rows that differ": 0}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_second_process_is_refused_and_sigint_keeps_completed_solves(tmp_path, cli):
    (tmp_path / "s.py").write_text(BLOCKING_SOLVER)
    (tmp_path / "s.py.calls").touch()
    study = "evolve --family hollow-beam --evaluator s.py:score --maximize ratio --workers 1"
    first = psutil.Popen(
        [sys.executable, "-m", "shapeopt", *study.split()],
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        while len(kills["read_calls"](tmp_path)) < 4:
            assert first.poll() is None
            time.sleep(0.05)
        assert cli(*study.split(), "--force").is_input_error("another process")
        descendants = first.children(recursive=True)
        assert not [c for p in (first, *descendants) for c in p.net_connections()]
        os.killpg(first.pid, signal.SIGINT)
        stderr = first.communicate(timeout=30)[1].decode()
    finally:
        if first.poll() is None:
            first.kill()
    assert first.returncode == 1 and stderr.strip().endswith("Error: interrupted")
    assert not any(process.is_running() for process in descendants)
    assert kills["read_journalled_digests"](tmp_path / "run") == set(
        kills["read_calls"](tmp_path)[:3]
    )
    assert not any((tmp_path / "run/attempts").iterdir())


def test_check_shows_log_constraints_and_solve_count(tmp_path, cli):
    (tmp_path / "s.py").write_text("def score(s):\n print('meshed')\n return {'a': 1, 'b': 7}")
    (tmp_path / "study.toml").write_text(
        '[shapes]\nfamily = "hollow-beam"\n[evaluator]\nname = "s.py:score"\n'
        "[constraints]\nb = { max = 5 }\n[budget]\nsolves = 300\n"
    )
    output = cli("evolve", "study.toml", "--check", "--maximize", "a")
    assert output.status == 0
    for text in ("meshed", "b <= 5: 7, NOT met", "300 solves"):
        assert text in output.out
    misspelt = cli("evolve", "study.toml", "--check", "--maximize", "c")
    assert misspelt.status == 1 and "no metric 'c'" in misspelt.out
