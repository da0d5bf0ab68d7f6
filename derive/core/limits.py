"""The limits past which input is refused. Each is far above real use."""

FILE_BYTES = 2_000_000
NESTING = 100  # operations inside one another in one statement
NODES = 20_000  # operations in one statement, once the user's functions are expanded
EXPONENT = 1_000
MATRIX_EXPONENT = 32
DIGITS = 300  # of a number, on either side of the point, so that it fits a float64
FIXED_SIZE = 1_000_000_000
DERIVATIVE_ORDER = 8
RECURSION = 12_000  # Python frames while a stage runs
