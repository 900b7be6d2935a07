"""A trained model's answers for tables, files and maps."""
