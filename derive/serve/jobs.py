"""What the page asks for, and the answers, from `derive.api`. Run as a program, this is a worker."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Any, NamedTuple

from derive.calculus.derivation import Layout
from derive.core.errors import DeriveError, Place

if TYPE_CHECKING:
    from derive.api.problem import Problem
    from derive.review.findings import ClaimFinding

PAGE = Path(str(files("derive_templates"))) / "page"
FORMATS = ("html", "tex", "md", "py")

_TEXT = "problem"  # what messages and documents call the text in the editor
_LATEX = re.compile(r"^\s*\\(documentclass|usepackage|begin\{document\}|(sub)*section)", re.MULTILINE)


class Job(NamedTuple):
    text: str
    kind: str = "problem"  # or "notes"
    format: str = "html"  # for the page; the others are files
    lang: str = "en"
    layout: Layout = "numerator"
    given: str = ""  # declarations that notes leave out


def failure(message: str, place: Place | None = None) -> dict[str, Any]:
    where = {"line": place.line, "column": place.column, "width": place.width} if place else {}
    return {"error": {"message": message, **where}}


def answer(job: Job) -> dict[str, Any]:
    try:
        return _notes(job) if job.kind == "notes" else _shown(job) if job.format == "html" else _file(job)
    except DeriveError as error:
        return failure(error.message, error.place if error.place and error.place.file.startswith(_TEXT) else None)
    except Exception as error:
        return failure(f"internal error, which is derive's fault and not yours: {str(error)[:500] or repr(error)}")


@lru_cache(maxsize=8)
def _problem(text: str, layout: Layout) -> Problem:
    from derive.api.problem import parse

    return parse(text, _TEXT, layout)


def _shown(job: Job) -> dict[str, Any]:
    problem = _problem(job.text, job.layout)
    parts = {"result": True, "steps": False} if problem.derivation.results else {"result": False}
    html = {part: problem.html(lang=job.lang, brief=b, fragment=True, templates=PAGE) for part, b in parts.items()}
    return {**html, **_verdicts(problem.verify())}


def _file(job: Job) -> dict[str, Any]:
    problem = _problem(job.text, job.layout)
    stem = "_".join(re.findall(r"[^\W\d]\w*", problem.stated.title.lower()))[:60] or "problem"
    text = problem.module_source() if job.format == "py" else problem.render(job.format, lang=job.lang)
    return {"name": f"{stem}.{job.format}", "text": text}


def _notes(job: Job) -> dict[str, Any]:
    from derive.api.depth import deep
    from derive.render.formats import render
    from derive.render.notebook import claim_document
    from derive.render.reading import document_json
    from derive.review.documents.review import review_document

    with deep():
        review = review_document(job.text, _TEXT + (".tex" if _LATEX.search(job.text) else ".md"), job.given)
        equations = [
            {
                "line": finding.claim.place.line,
                "verdict": finding.verdict.verdict,
                "html": render(claim_document(finding, job.lang), "html", fragment=True, templates=PAGE),
            }
            for finding in review.claims
        ]
        return {"symbols": document_json(review)["symbols"], "equations": equations, **_verdicts(review.claims)}


def _verdicts(findings: Sequence[ClaimFinding]) -> dict[str, Any]:
    """A mark for the line of each `==`, and the tally."""
    from derive.render.report import summary

    links = [link for finding in findings for link in (*finding.links, finding.ends) if link]
    marks = [{"line": link.place.line, "verdict": link.verdict.verdict} for link in links]
    return {"marks": marks, "summary": summary(findings) if len(findings) else ""}


def _work() -> None:
    jobs: SimpleQueue[str] = SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            jobs.put(line)
        os._exit(0)  # the server has gone, so even a job that is running has no reader

    Thread(target=listen, daemon=True).start()
    while True:
        print(json.dumps(answer(Job(*json.loads(jobs.get())))), flush=True)


if __name__ == "__main__":
    _work()
