"""Formulas with exactly NumPy's shapes, and what NumPy does with them. Nothing here changes in place."""
