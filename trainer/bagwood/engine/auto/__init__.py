"""Trains the automatic forest: rounds of chained tree tasks, and choices between the rounds."""
