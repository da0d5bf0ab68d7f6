import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

EXAMPLE = Path(__file__).parents[2] / "examples" / "least_squares.ipynb"


def test_the_example_notebook_runs_and_shows_math(katex_errors):
    notebook = NotebookClient(nbformat.read(EXAMPLE, as_version=4), timeout=120).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    derivation, right, wrong = (o.data["text/markdown"] for o in outputs if "text/markdown" in o.get("data", ()))
    assert "chain rule" in derivation
    assert "Proved" in right
    assert "False" in wrong
    displays = re.findall(r"\$\$(.*?)\$\$", derivation + right + wrong, re.DOTALL)
    assert len(displays) > 10
    assert katex_errors(displays) == []
