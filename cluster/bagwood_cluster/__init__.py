"""Dask, and nothing about trees: reach a cluster, share data, run tasks through failures."""
