"""Expressions in LaTeX, as a careful author would print them. Every other notation is read from this one."""

from derive.render.latex.printer import Printer, latex, printer_for

__all__ = ["Printer", "latex", "printer_for"]
