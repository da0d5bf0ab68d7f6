"""Answers become a Program, small passes improve it, and a template writes it out as a NumPy module."""
