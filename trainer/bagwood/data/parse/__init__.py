"""Text to values: numbers, dates, levels and missing values. It knows cells, but not files."""
