"""Finds the files of a scene, and the order of its bands."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bagwood.data.io.location import FileLocation, display_name
from bagwood.data.names import listed
from bagwood.data.raster.extra import require_geo
from bagwood.errors import BagwoodError

Paths = str | Sequence[str]
"""A file, a folder, a glob or a URL, or several files that hold one scene's bands."""

SIDECARS = (".aux.xml", ".ovr", ".msk", ".tfw", ".prj")


def listed_paths(data: Paths) -> list[str]:
    return [data] if isinstance(data, str) else list(data)


def scene_name(data: Paths) -> str:
    names = [display_name(each) for each in listed_paths(data)]
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"


def needs_labels(name: str) -> BagwoodError:
    return BagwoodError(
        f"{name} is no table. A scene is learned from together with its polygons, points or raster "
        "of labels, as in: bagwood train scene.tif --labels polygons.gpkg --target cover"
    )


def several_tables(paths: Sequence[str]) -> BagwoodError:
    return BagwoodError(
        f"Several files were given, {listed([*map(display_name, paths)], 3)}, and only the bands "
        "of a scene can be. For a table in several files, give one pattern in quotes: '*.csv'."
    )


def open_scene(locations: Sequence[FileLocation], by_name: bool, trained: Sequence[str]) -> Any:
    """A lazy Dataset. Its encoding says whether the bands' order was chosen by anyone.

    Files that the user gave `by_name` stay in that order, unless it is merely the shell's.
    """
    require_geo(f"Reading {locations[0].name}")
    from bagwood.data.io.formats import geotiff
    from bagwood.data.raster.descriptions import in_order_of_numbers

    if len({each.name for each in locations}) < len(locations):  # Each is in a folder of its own.
        folders = (os.path.basename(os.path.dirname(each.url)) for each in locations)
        pairs = zip(folders, locations, strict=True)
        locations = [replace(each, name=f"{folder}/{each.name}") for folder, each in pairs]
    names = [each.name for each in locations]
    order = in_order_of_numbers(names)
    # Some locales sort names without their punctuation.
    alphabetical = sorted(names), sorted(names, key=lambda n: [*filter(str.isalnum, n.lower())])
    if order and (not by_name or names in alphabetical):
        locations = [locations[at] for at in order]
    scene = geotiff.open_scene(locations, trained)
    scene.encoding["ordered"] = by_name or order is not None
    return scene
