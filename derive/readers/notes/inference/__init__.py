"""The shapes that a document leaves unsaid, inferred from its formulas."""
