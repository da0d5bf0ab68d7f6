"""Solving for an objective's optimum. What is found here is a candidate, until the checker has substituted it."""
