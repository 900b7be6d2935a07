"""Distorts images, and describes their shapes."""
