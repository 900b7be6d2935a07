"""Quantiles of a row's target, from the mean and the spread of the trees' answers.

docs/background/intervals.md explains the method.
"""
