"""From the written tree to polynomials."""
