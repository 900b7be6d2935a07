"""Moved to `arrays`."""

from bagwood.data.arrays import for_scoring

__all__ = ["for_scoring"]
