"""The fast target: fused loops over blocks of rows, compiled by Numba."""
