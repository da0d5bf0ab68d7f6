"""The axioms that the search calls by name. Those that belong to one kind of atom stand beside that atom."""
