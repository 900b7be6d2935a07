"""Readers, the column schema and named data sets."""
