"""A program as the text of a module, for each library that it can run on."""
