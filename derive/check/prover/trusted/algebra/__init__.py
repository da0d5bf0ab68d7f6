"""Polynomials in index notation, and the type of those that are known to be zero."""
