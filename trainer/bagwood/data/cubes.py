"""Moved to `raster.cubes`."""

from bagwood.data.raster.cubes import scored_pixels

__all__ = ["scored_pixels"]
