"""A trained model's predictions for tables, files and maps."""
