"""Written math, in Markdown, LaTeX and notebooks, to the same expressions as `.derive` text."""
