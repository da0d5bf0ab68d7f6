"""Proofs for a reader: a few named steps between the sides of a claim. The checker judges each like any other step."""

from derive.explain.proofs.prove import proofs

__all__ = ["proofs"]
