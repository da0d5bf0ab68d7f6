"""The one document that every format lays out."""

from derive.render.block_types import Document
from derive.render.document.sections import described, document

__all__ = ["Document", "described", "document"]
