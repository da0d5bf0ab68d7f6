"""The reader of `.derive` text."""
