"""Compiled loops. NumPy and Numba only."""
