"""Reads the labels that `--labels` names, and groups them as the other options ask."""

import io
import re
from typing import Any

import numpy as np
import pandas as pd
import pyogrio
from numpy.typing import NDArray
from pyogrio.errors import DataSourceError

from bagwood.data.io.failures import reporting_errors
from bagwood.data.io.location import FileLocation
from bagwood.data.io.opening import format_of
from bagwood.data.labels.label_raster import label_band, pixels_in
from bagwood.data.labels.labelled import LabelledPixels
from bagwood.data.labels.shapes import pixels_under
from bagwood.data.names import find_name, find_names, fold, listed, named_like_target, tidy
from bagwood.data.options import TrainingOptions
from bagwood.data.parse.missing import MissingMarks
from bagwood.data.raster.georeference import Georeference
from bagwood.errors import BagwoodError

_METRES = {"m": 1, "km": 1000}


def read_labels(
    location: FileLocation, grid: Georeference, scene: str, options: TrainingOptions
) -> tuple[LabelledPixels, NDArray[Any] | None]:
    """The labelled pixels, and the weight of each if `--weight` names a field."""
    weights = None
    with reporting_errors(location.name):
        if format_of(location) == "GeoTIFF":
            _refuse(options, ("layer", "group", "weight"), "polygons and points")
            band = label_band(location, options.target)
            target = options.target or band.description or "label"
            found = pixels_in(band, target, grid, options.task, options.unlabelled)
        else:
            _refuse(options, ("unlabelled",), "a raster of labels")
            frame = _read_layer(location, options)
            target, marks = _target(frame, location.name, options), MissingMarks.of(options.missing)
            names = location.name, scene
            found = pixels_under(frame, target, grid, names, options.task, marks, _class_of)
            if options.group:
                found = found.joined_by(_keys(frame, options.group, found), "group")
            if options.weight:
                weights = _weights(frame, options.weight, found, location.name)
    if options.blocks:
        found = found.in_blocks(*_block_shape(options.blocks, grid), found.shapes is not None)
    return found, weights


def _refuse(options: TrainingOptions, names: tuple[str, ...], meant_for: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise BagwoodError(f"--{name} is for {meant_for}.")


def _read_layer(location: FileLocation, options: TrainingOptions) -> Any:
    source: Any = location.url
    if not (location.is_local and location.portable):  # A download has lost its suffix.
        with location.open() as file:
            source = io.BytesIO(file.read())
    try:
        layers = [name for name, geometry in pyogrio.list_layers(source) if geometry]
    except DataSourceError as error:
        raise BagwoodError(
            f"{location.name} cannot be read as polygons, points or a raster of labels "
            f"({str(error).partition('; It might help')[0][:200]})"
        ) from None
    if not layers:
        raise BagwoodError(f"{location.name} has no geometries. Give polygons, points or a raster.")
    chosen = layers
    if options.layer is not None:
        chosen = [layers[at] for at in find_names([options.layer], layers) if at is not None]
    elif len(layers) > 1 and options.target:
        fields = (list(pyogrio.read_info(source, layer=layer)["fields"]) for layer in layers)
        has_target = [find_names([options.target], each) != [None] for each in fields]
        chosen = [layer for layer, has in zip(layers, has_target, strict=True) if has]
    if len(chosen) != 1:
        raise BagwoodError(
            f"{location.name} has the layers {listed(layers, 20)}. Choose one with --layer."
        )
    return pyogrio.read_dataframe(source, layer=chosen[0], fid_as_index=True, on_invalid="fix")


def _fields(frame: Any) -> list[str]:
    return [name for name in frame.columns if name != frame.geometry.name]


def _field(frame: Any, name: str, option: str) -> pd.Series:
    fields = _fields(frame)
    return frame[fields[find_name(name, fields, option)]]


def _target(frame: Any, name: str, options: TrainingOptions) -> str:
    fields = _fields(frame)
    if not len(frame) or not fields:
        raise BagwoodError(f"{name} has no {'field of labels' if len(frame) else 'features'}.")
    if options.target is not None:
        return str(_field(frame, options.target, "--target").name)
    if target := (fields[0] if len(fields) == 1 else named_like_target(fields)):
        return target
    raise BagwoodError(f"Name the field to predict with --target. {name} has {listed(fields, 40)}.")


def _class_of(label: str) -> str:
    """Training joins names that differ in case, though not always short codes, such as A and a."""
    return fold(label) if len(tidy(label)) > 2 else tidy(label)


def _weights(frame: Any, field: str, found: LabelledPixels, name: str) -> NDArray[np.float64]:
    given = _field(frame, field, "--weight").iloc[found.shapes]
    weights = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise BagwoodError(
            f"{name}, feature {given.index[bad.argmax()]}, field {given.name!r}: a weight must be "
            "a number that is not negative."
        )
    return weights


def _keys(frame: Any, field: str, found: LabelledPixels) -> NDArray[Any]:
    """A feature that has no value in the field stays in its own group."""
    keys = pd.factorize(_field(frame, field, "--group").replace("", None))[0]
    return np.where(keys < 0, -1 - np.arange(len(keys)), keys)[found.shapes]


def _block_shape(size: str, grid: Georeference) -> tuple[int, int]:
    """In pixels."""
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(px|m|km)\s*", size.lower())
    if not match or not float(match[1]):
        raise BagwoodError(
            f"--blocks is a size with a unit, such as 2km, 500m or 64px, not {size}."
        )
    if match[2] != "px" and not grid.is_on_earth:
        raise BagwoodError("The scene has no CRS to measure metres in, so give --blocks in px.")
    length = float(match[1]) * _METRES.get(match[2], 1)
    height, width = (1.0, 1.0) if match[2] == "px" else grid.pixel_metres()
    return max(1, round(length / height)), max(1, round(length / width))
