"""Polygons, points and label rasters, as the pixels of a scene that they label."""
