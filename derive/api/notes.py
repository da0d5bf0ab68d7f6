"""Documents that people wrote, read from their files."""

from __future__ import annotations

import os

from derive.api import sources
from derive.api.depth import deep
from derive.core.errors import DeriveError, Place
from derive.review.documents import review as documents
from derive.review.documents.findings import DocumentFinding


@deep()
def review(file: str | os.PathLike[str], given: str = "") -> DocumentFinding:
    """How the document was read, and what the checker finds of its equations. `given` is in the .derive language."""
    return documents.review_document(_text(file), os.fspath(file), given)


@deep()
def convert(file: str | os.PathLike[str], given: str = "") -> str:
    """The document's math as a .derive problem."""
    return documents.convert(_text(file), os.fspath(file), given)


def _text(file: str | os.PathLike[str]) -> str:
    path = sources.locate(file)
    if not sources.is_document(path):
        raise DeriveError("this is not a .md, .txt, .tex or .ipynb document", Place(os.fspath(file)))
    return sources.read(path)
