"""LaTeX math as text: which of it is safe, how wide it is, where it breaks, and how a terminal shows it."""
