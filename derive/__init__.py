"""Matrix calculus, step by step."""
