"""The default target."""
