"""Bytes to batches of cells, and tables back to files. `opening.open_source` is the way in."""
