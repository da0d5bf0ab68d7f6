"""`derive verify`: one report for all the files."""

from __future__ import annotations

from collections.abc import Sequence

from derive.api import sources
from derive.api.problem import load
from derive.cli.console import Console
from derive.render import report
from derive.review.findings import ClaimFinding


def verify_files(console: Console, files: Sequence[str], given: str, as_json: bool) -> None:
    findings: list[ClaimFinding] = []
    for done, file in enumerate(files):
        with console.working_on(file, f"[{done + 1}/{len(files)}] {file}"):
            if sources.is_document(file):
                from derive.review.documents import review_document

                found = review_document(sources.read(sources.locate(file)), file, given).claims
            else:
                found = load(file).verify()
            findings += found
            console.note_claims(found)
            if not as_json:
                console.say(report.report(found))
    if as_json:
        console.say_json(report.report_json(findings))
