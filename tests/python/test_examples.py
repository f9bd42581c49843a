"""The example notebook, and the code of the manual's page."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]


def test_the_notebook_runs_and_shows_its_verdicts(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    path = ROOT / "docs/examples/labelling_loop.ipynb"
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=200, resources={"metadata": {"path": path.parent}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    first, second = (o.data["text/html"] for o in outputs if "text/html" in o.get("data", {}))
    assert "AMBIGUOUS" in first and "Open questions" in first and "<img" in first
    assert "Verdict:</b> identified" in second and "Open questions" not in second
    text = "".join(output.get("text", "") for output in outputs)
    assert "ring as stroke" in text and "epoch" in text
    assert float(re.search(r"concept accuracy: (\S+)", text)[1]) > 0.97
    assert float(re.search(r"largest difference: (\S+)", text)[1]) < 1e-5


def test_the_python_of_the_manual_runs_as_written(tmp_path):
    pages = [(ROOT / page).read_text() for page in ("README.md", "docs/guide/python.md")]
    readme, blocks = (re.findall(r"^```python\n(.*?)^```", page, re.M | re.S) for page in pages)
    assert blocks[0] == (ROOT / "docs/examples/train_on_arrays.py").read_text()
    script = "\n".join([*blocks, "sums = digits.sum(axis=1)", *readme])
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "digits.pt2").exists() and (tmp_path / "sums/metrics.json").exists()
