"""Grows the deep trees of bagging and random forests."""
