"""Arrays with named dimensions, such as a satellite scene, as tables with a row for each pixel."""
