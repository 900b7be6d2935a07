"""Trees and rules in words."""
