"""Checks a derivation as it was written. `review` is the way in, and `findings` has what comes out."""
