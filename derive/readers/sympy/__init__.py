"""SymPy objects to a `Problem`, and expressions back to SymPy objects in the caller's own symbols."""
