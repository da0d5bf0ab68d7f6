"""Comparing two expressions at points, in ball arithmetic."""
