"""The ways in: `.derive` text, SymPy objects and written math each become a `Problem`."""
