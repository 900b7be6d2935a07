"""Sizes a run: its blocks, its tasks and the memory that it needs."""
