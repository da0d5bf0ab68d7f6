"""What every stage shares: shapes, expressions, functions, problems, verdicts and errors."""
