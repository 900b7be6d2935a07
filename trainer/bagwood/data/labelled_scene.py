"""Reads a scene and its `--labels` as a table of the labelled pixels, to train on."""

import os
from dataclasses import replace
from typing import Any, cast

import numpy as np
import xarray as xr

from bagwood.data.arrays import encode_groups
from bagwood.data.dataset import Dataset, Examples, RowPlaces
from bagwood.data.io.failures import reporting_errors
from bagwood.data.io.formats.geotiff import bands_of, opened
from bagwood.data.io.location import FileLocation, locate
from bagwood.data.io.opening import format_of, open_grids
from bagwood.data.io.scenes import Paths, listed_paths, scene_name
from bagwood.data.labels.files import read_labels
from bagwood.data.labels.label_raster import label_band
from bagwood.data.labels.labelled import PIXEL, LabelledPixels, with_lone_classes
from bagwood.data.names import counted, fold, listed
from bagwood.data.options import TrainingOptions
from bagwood.data.raster.descriptions import described
from bagwood.data.raster.georeference import Georeference
from bagwood.data.raster.grid import GridPart
from bagwood.data.raster.variables import xarray_source
from bagwood.data.schema import made_up_names
from bagwood.data.source import TableSource
from bagwood.data.training import add_test_rows, training_set
from bagwood.errors import BagwoodError

_LABEL, _GROUP, _WEIGHT = "label of the pixel", "group of the pixel", "weight of the pixel"
_OURS = {_GROUP, _WEIGHT}


def read_labelled_scene(data: Paths, test: str | None, options: TrainingOptions) -> Dataset:
    """`test` names further labels on the same scene."""
    assert options.labels is not None
    name, files = scene_name(data), [_one_file(each) for each in (options.labels, test) if each]
    cube = open_grids(data, without=files)
    if cube is None:
        raise BagwoodError(f"--labels is for a scene, such as a GeoTIFF, and {name} is a table.")
    grid = Georeference.of_cube(cube, name)
    found, weights = read_labels(files[0], grid, name, options)
    _refuse_mixed_files(data, cube, files[0])
    cube = described(_without_answers(cube, files[0], found.target, options))
    roles: Any = {"target": found.target, "group": _GROUP, "weight": options.weight and _WEIGHT}
    reading = replace(options, task=found.task, **roles)
    with reporting_errors(name):
        dataset, target = training_set(_table(name, cube, found, weights, reading), reading)
    unused = {why: names for why, names in dataset.left_out.items() if not _OURS & {*names}}
    dataset = replace(dataset, train=_placed(dataset.train, name, found), left_out=unused)
    dataset, lone = with_lone_classes(dataset, found.group_noun)

    notes = [*cube.encoding.get("notes", ()), *found.notes, *_lost_classes(found, dataset), *lone]
    if dataset.schema.named:
        notes.insert(0, f"Bands: {listed(dataset.schema.names, 20)}.")
    if found.group_noun not in ("group", "block"):
        notes.insert(0, f"Each {found.group_noun} is a group (--blocks sets wider ones).")
    reason = "as asked" if options.task else "judged from the labels"
    of_table = (note.replace("as asked", reason) for note in dataset.notes)
    dataset = replace(dataset, notes=(*of_table, *notes))
    if test is None:
        return dataset

    asked = replace(options, target=found.target, task=dataset.schema.family, weight=None)
    held_out, _ = read_labels(files[1], grid, name, replace(asked, layer=None))
    if (seen := np.isin(held_out.places, found.places)).all():
        raise BagwoodError(f"Every pixel of {files[1].name} is trained on, so none is a test.")
    held_out = held_out.only(~seen)
    with reporting_errors(name):
        source = _table(files[1].name, cube, replace(held_out, target=found.target), None, reading)
        dataset = add_test_rows(dataset, replace(source, named=True), target, reading)
    assert dataset.test is not None
    notes = [f"{files[1].name}: {note}" for note in held_out.notes]
    if seen.any():
        notes.append(f"Left out {counted(int(seen.sum()), 'test pixel')} that training has too.")
    test_rows = replace(
        _placed(dataset.test, name, held_out), groups=encode_groups(held_out.groups)
    )
    return replace(dataset, test=test_rows, notes=(*dataset.notes, *notes))


def _placed(pixels: Examples, name: str, found: LabelledPixels) -> Examples:
    """Places the pixels by their row and column in the scene, and not among the labelled ones."""
    assert pixels.places
    kept = pixels.places.of(np.arange(pixels.X.shape[0]))[1] - 1
    down, across = np.divmod(found.places[kept], found.grid.shape[1])
    rows, firsts = np.unique(down, return_index=True)
    origins = (f"{name}, row {row + 1} column" for row in rows)
    pieces = zip(origins, np.split(across + 1, firsts[1:]), strict=True)
    return replace(pixels, places=RowPlaces.of_pieces(pieces))


def _one_file(path: str) -> FileLocation:
    if os.path.isdir(path):  # As a file geodatabase is.
        return FileLocation(os.path.abspath(path), os.path.basename(path.rstrip("/")))
    first, *others = locate(path)
    if others:
        raise BagwoodError(f"The labels must be in one file, and {path} matches several.")
    return first


def _refuse_mixed_files(data: Paths, cube: xr.Dataset, labels: FileLocation) -> None:
    """Labels among several files must be neither learned from, nor left out with other bands."""
    sources, name = cube.encoding.get("files"), scene_name(data)
    if not sources or labels.is_among(sources[:1]):
        return
    if labels.is_among(sources):
        raise BagwoodError(
            f"{name} takes bands from {labels.name}, which would give the answers away. Build the "
            "scene without the labels."
        )
    given = (each.url for path in listed_paths(data) for each in locate(path))
    if labels.is_among(given) and format_of(labels) == "GeoTIFF":
        with opened(labels) as file:
            if len(bands_of(labels, file)) > 1:
                raise BagwoodError(
                    f"{labels.name} is among the scene's files and has bands beside its labels, so "
                    "it is unclear whether to learn from those. Leave it out of the scene, or put "
                    "the labels in a file of their own with gdal_translate -b."
                )


def _without_answers(
    cube: xr.Dataset, labels: FileLocation, target: str, options: TrainingOptions
) -> xr.Dataset:
    """The labels may be a band of the scene itself."""
    if (files := cube.encoding.get("files")) is None:
        return cube.drop_vars(target) if target in cube.data_vars else cube
    if not labels.is_among(files[:1]):
        return cube
    if cube.sizes["band"] == 1:
        raise BagwoodError(f"{labels.name} has no band to learn from beside its labels.")
    cube = cube.drop_sel(band=label_band(labels, options.target).number)
    cube.encoding = {**cube.encoding, "cut": True}
    return cube


def _table(
    name: str, cube: xr.Dataset, found: LabelledPixels, weights: Any, options: TrainingOptions
) -> TableSource:
    sample = found.sample(cube)
    n_bands = len(bands := xarray_source(name, sample, options, dims=(PIXEL,)).names)
    if found.target in bands:
        raise BagwoodError(
            f"{name} has a band that is called {found.target!r}, like the labels. If it gives the "
            "answers away, leave it out of the scene; otherwise rename one of them."
        )
    beside = {_LABEL: found.labels, _GROUP: found.groups, _WEIGHT: weights}
    if weights is None:
        del beside[_WEIGHT]
    sample = sample.assign({key: (PIXEL, values) for key, values in beside.items()})
    source = xarray_source(name, sample, options, dims=(PIXEL,))
    source.names[source.names.index(_LABEL)] = found.target  # The cube may use that name itself.
    grids = cast(list[GridPart], source.parts)
    source.parts = [replace(part, origin=f"{name}, labelled pixel") for part in grids]
    source.options, source.is_map = options, True
    source.ordered = cube.encoding.get("ordered", len(sample.data_vars) == len(beside) + 1)
    # Bands with only numbers are matched by position, so that a scene with more is refused.
    by_number = options.drop or options.categorical or cube.encoding.get("cut")
    if bands == list(map(str, range(1, n_bands + 1))) and not by_number:
        source.names[:n_bands], source.named = made_up_names(n_bands), False
    elif bands == made_up_names(n_bands):
        source.named = False
    return source


def _lost_classes(found: LabelledPixels, dataset: Dataset) -> list[str]:
    classes = dataset.schema.classes
    if not classes or isinstance(classes[0], str) != (found.labels.dtype.kind not in "biuf"):
        return []
    spelled = (lambda label: fold(str(label))) if isinstance(classes[0], str) else float
    learned = {*map(spelled, classes)}
    lost = [each for each in dict.fromkeys(found.labels.tolist()) if spelled(each) not in learned]
    return [f"No pixel of {listed(lost)} is left, so that is not learned."] * bool(lost)
