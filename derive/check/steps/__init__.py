"""Checking the steps of a derivation, each one locally."""
