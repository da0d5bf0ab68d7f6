"""What the checks are told of a problem. A module has its own of these, and of those in `properties`."""

_SYMBOLS: dict[str, str] = {}  # the sizes of each, such as "N d"
_SPARSE: list[str] = []  # the data that may stay a sparse matrix
_LAZY: list[str] = []  # the data that may stay a Dask array
