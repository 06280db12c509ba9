"""The manual's commands, Python blocks and links."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
# Appended to each documented command, whose own options they override.
SMALL_RUN_OPTIONS = {
    "generate-dataset": "--count 140 --size 256",
    "train-encoder": "--epochs 40",
    "evolve": "--generations 2 --population 6 --workers 1 --fidelity draft",
    "evaluate": "--fidelity draft",
}


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_documented_commands_run_in_order(page, cli, monkeypatch):
    Path("mon hélice").mkdir()
    monkeypatch.chdir("mon hélice")
    text = (ROOT / page).read_text(encoding="utf-8")
    for kind, block in re.findall(r"```(sh|toml)\n(.*?)```", text, re.DOTALL):
        if kind == "toml":
            Path("study.toml").write_text(block)
        for line in re.findall(r"^shapeopt (.*)", block, re.MULTILINE):
            arguments = shlex.split(line, comments=True)
            result = cli(*arguments, *SMALL_RUN_OPTIONS.get(arguments[0], "").split())
            assert result.status == 0, (line, result.err)
    assert Path("run/best.dxf").is_file() and Path("run/report.html").is_file()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if PYTHON_BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_documented_python_blocks_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "documented_blocks.py"
    script.write_text("\n".join(PYTHON_BLOCK.findall(page.read_text("utf-8"))), "utf-8")
    runpy.run_path(str(script), run_name="__main__")


def test_links_resolve_to_files_and_headings():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in slugs, (page.name, name, anchor)


def test_shell_completion_does_not_import_numerical_libraries():
    completion_request = {
        "_SHAPEOPT_COMPLETE": "bash_complete",
        "COMP_WORDS": "shapeopt ev",
        "COMP_CWORD": "1",
    }
    command = [sys.executable, "-X", "importtime", "-m", "shapeopt"]
    process = subprocess.run(
        command, env=os.environ | completion_request, capture_output=True, text=True
    )
    assert process.stdout.split() == ["plain,evaluate", "plain,evolve"]
    assert not re.search(r"\| +(numpy|numba|torch)$", process.stderr, re.MULTILINE)
