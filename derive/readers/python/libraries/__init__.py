"""The spellings of NumPy, SciPy, PyTorch and JAX. Each function has its library's parameters and defaults."""
