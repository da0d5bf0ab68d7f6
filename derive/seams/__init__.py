"""Points at which a formula has a tie, a special case or a root of 0, although its function is smooth."""
