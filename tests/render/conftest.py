import json
import os
import subprocess
from functools import cache
from pathlib import Path

import pytest

import derive
from derive import catalog

PROBLEMS = Path(__file__).with_name("problems")
KATEX = """
const katex = require("katex");
const strict = (code) => (code === "unicodeTextInMathMode" ? "error" : "ignore");
for (const formula of JSON.parse(require("fs").readFileSync(0, "utf8"))) {
  try { katex.renderToString(formula, {displayMode: true, strict}); } catch (error) { console.log(error.message); }
}
"""


@pytest.fixture(scope="session")
def problem():
    """A problem of this folder or of the catalog, derived once."""

    @cache
    def problem(name, layout="numerator"):
        return derive.load(name if name in catalog.names() else PROBLEMS / f"{name}.derive", layout)

    return problem


@pytest.fixture(scope="session")
def katex_errors(need):
    """What KaTeX says of the formulas that it cannot render."""
    installed = subprocess.run([need("npm"), "root", "-g"], capture_output=True, text=True).stdout.strip()
    folders = [*filter(None, os.environ.get("NODE_PATH", "").split(os.pathsep)), installed]
    need("KaTeX", found=any(Path(folder, "katex").is_dir() for folder in folders))

    def errors(formulas):
        environment = {**os.environ, "NODE_PATH": os.pathsep.join(folders)}
        command = [need("node"), "-e", KATEX]
        done = subprocess.run(
            command, input=json.dumps(formulas), env=environment, capture_output=True, encoding="utf-8", check=True
        )
        return done.stdout.splitlines()

    return errors
