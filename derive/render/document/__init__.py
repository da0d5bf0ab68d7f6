"""The one document that every format lays out."""

from derive.render.block_types import Document
from derive.render.document.contents import Contents
from derive.render.document.judged_claims import wanting_proofs
from derive.render.document.sections import described, document

__all__ = ["Contents", "Document", "described", "document", "wanting_proofs"]
