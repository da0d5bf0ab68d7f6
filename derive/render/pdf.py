"""A PDF from the user's own TeX."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from derive.core.errors import DeriveError

_SECONDS = 300
_INSTALL = {
    "pdflatex": "texlive-latex-recommended texlive-pictures lmodern",
    "xelatex": "texlive-xetex texlive-lang-korean fonts-nanum fonts-dejavu",
}


def pdf(source: str) -> bytes:
    """The compiled document. TeX would leave out a character that its fonts lack, so that is an error here."""
    document, log = compiled(source)
    if missing := dict.fromkeys(re.findall(r"^Missing character: There is no (\S)", log, re.MULTILINE)):
        named = ", ".join(f"{character} (U+{ord(character):04X})" for character in missing)
        raise DeriveError(
            f"a PDF would lack these characters, which TeX's fonts do not have: {named}\n"
            "Take them out, or choose a font that has them in your own tex/document.tex.j2, with --templates"
        )
    return document


def compiled(source: str) -> tuple[bytes, str]:
    """The compiled document and TeX's log. TeX runs in a folder of its own, with shell escape off."""
    engine = "xelatex" if re.search(r"^% *!TEX program *= *xelatex", source, re.MULTILINE) else "pdflatex"
    advice = f"Install TeX Live, MacTeX or MiKTeX; on Debian or Ubuntu: apt install {_INSTALL[engine]}"
    if (program := shutil.which(engine)) is None:
        raise DeriveError(f"a PDF needs {engine}, which is not installed. {advice}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "document.tex").write_text(source, "utf-8")
        command = [program, "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "document.tex"]
        try:
            done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            raise DeriveError(f"{engine} did not finish in {_SECONDS} seconds") from None
        log, output = done.stdout.decode(errors="replace"), Path(folder, "document.pdf")
        if done.returncode == 0 and output.exists():
            return output.read_bytes(), Path(folder, "document.log").read_text("utf-8", "replace")
    complaint = next((line[1:].strip() for line in log.splitlines() if line.startswith("!")), "it wrote no PDF")
    raise DeriveError(f"{engine} failed: {complaint}" + f"\n{advice}" * bool(re.search("not (be )?found", complaint)))
