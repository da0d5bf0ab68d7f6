"""Array computations as a graph with named axes, and the passes that improve it. No target's text is here."""
