"""Runs tasks on a Dask cluster, through failures."""
