"""What a run keeps of its training data for the report: summaries, and no row of a table."""
