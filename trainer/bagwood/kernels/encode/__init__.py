"""Turns a table's values into small integers, once for all trees."""
