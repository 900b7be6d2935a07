"""Turns the user's data into matrices of numbers, with a schema that says how.

There are three ways in: `load.load_dataset` reads files to train on, `stream.stream_table` reads
files to predict, and `memory` takes what a Python caller holds. Each folder below may import only
those that are listed after it:

labels/
    Finds the pixels of a scene that polygons, points or a raster label, and groups them.
infer/
    Decides each column's role and type. A CSV's types are decided in `infer/column_types.py`.
encode/
    Applies a schema to batches of cells, in training and in prediction alike.
io/
    Finds files and reads them as batches of cells. `io/formats/` has a module for each format.
raster/
    Presents arrays with named dimensions as tables.
parse/
    Reads text as numbers, dates and levels.
"""
