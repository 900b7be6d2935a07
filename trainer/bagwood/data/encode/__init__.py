"""Batches of cells to a matrix of numbers, following a schema that is already decided."""
