"""A map as a GeoTIFF: its files, its legend, and the summary that a report shows."""
