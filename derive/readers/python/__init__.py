"""NumPy, PyTorch and JAX functions, followed on symbols. Their source is parsed, and is never run or imported."""
