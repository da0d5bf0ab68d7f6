"""A solved problem to the passages that a reader sees."""
