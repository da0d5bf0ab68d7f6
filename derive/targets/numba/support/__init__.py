"""What the fast module carries beside its formulas, as far as it needs it.

Numba's own loops vectorise only where LLVM happens to see how, and take seconds to type. So a module's loops run once,
on values that stand for registers, and in running they write vector instructions into a function that Numba compiles.
"""
