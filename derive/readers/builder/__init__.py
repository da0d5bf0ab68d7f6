"""What all readers build expressions with: NumPy's operators and functions, checked, with their messages."""
