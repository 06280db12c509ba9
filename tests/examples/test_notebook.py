import json
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples/latent-space.ipynb"


def test_notebook_executes_and_journals_optunas_best_trial(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("search.best_value"))
    NotebookClient(notebook, timeout=900).execute(cwd=str(tmp_path))

    outputs = [output.get("data", {}) for c in notebook.cells for output in c.get("outputs", [])]
    assert sum("image/svg+xml" in output for output in outputs) == 2
    assert sum("image/png" in output for output in outputs) == 2
    result = json.loads((tmp_path / "optuna-run/result.json").read_text())
    assert result["best"]["metrics"]["cp"] == pytest.approx(float(outputs[-1]["text/plain"]))
