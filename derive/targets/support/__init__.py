"""The code that generated modules carry with them. It is never imported here: `library` copies what a module uses.

So a definition may use only the standard library, NumPy, SciPy, and other definitions of this folder.
"""
