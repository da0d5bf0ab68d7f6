"""Lifting: a polynomial in index notation back to an expression in matrices.

`lifter` takes common factors out of sums. `network` lifts one term, by eliminating its summed indices one at a time:
with `matrices` while two axes are enough, and else with `batched`, or by components.
"""
