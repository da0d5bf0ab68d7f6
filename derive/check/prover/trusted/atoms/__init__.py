"""The functions that a polynomial can hold, each with its axioms."""
