"""Plots and HTML. Reads runs, never trains."""
