"""`Problem` to `Derivation`: the steps that a person would write, and the shortest answers."""
