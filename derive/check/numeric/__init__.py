"""Comparing two expressions at points, in ball arithmetic. It shares no definition with the prover.

- Values: `evaluate` walks the tree, and `implementations` has each operation.
- Points: `space` says what varies, `samples` draws values, and `link` compares the sides at one sample.
- The search: `falsify` works through `trials`, and then the regions and the sizes that comparisons mark.
- Results: `evidence` gives the verdict, with a counterexample from `shrink` and `presented`.
"""
