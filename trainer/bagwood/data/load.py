"""Loads the data set that `bagwood train` was given."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

from bagwood.data.dataset import Dataset
from bagwood.data.named import NAMED
from bagwood.data.options import TrainingOptions
from bagwood.data.raster.extra import require_geo
from bagwood.errors import BagwoodError
from bagwood.tasks import TASKS, task_for


def load_dataset(
    data: str | os.PathLike[str] | Sequence[str],
    *,
    test: str | os.PathLike[str] | None = None,
    **given: Any,
) -> Dataset:
    """Reads rows to train on, and decides what their columns mean.

    Parameters
    ----------
    data : str, path or sequence of str
        A file, a folder, a glob, a URL or the name of a public data set, or a scene's files.
    test : str or path, optional
        Rows to test on, which are read as the training rows were.
    **given
        The fields of `TrainingOptions`. `target` may also be a list of several.
    """
    paths = [os.fspath(data)] if isinstance(data, str | os.PathLike) else list(data)
    if isinstance(targets := given.get("target"), list | tuple):
        given |= {"target": targets[0], "other_targets": targets[1:]}
    options = TrainingOptions(**given)
    if options.task not in (None, *TASKS):
        raise BagwoodError(f"--task is {' or '.join(TASKS)}, not {options.task!r}.")
    if options.task and (family := task_for(options.task).family) != options.task:
        dataset = load_dataset(data, test=test, **given | {"task": family})
        return replace(dataset, schema=replace(dataset.schema, named_task=options.task))
    if options.labels is not None:
        if options.other_targets:
            raise BagwoodError("--labels takes one --target. Train a model for each.")
        require_geo("--labels", "geopandas", "pyogrio")
        from bagwood.data.labelled_scene import read_labelled_scene

        return read_labelled_scene(paths, None if test is None else os.fspath(test), options)
    for name in {"layer", "blocks", "unlabelled"} & {*given}:
        raise BagwoodError(f"--{name} needs --labels.")
    data = paths[0] if len(paths) == 1 else _refuse_several(paths)
    named = NAMED[data]() if data in NAMED else None
    changes = options.drop, options.categorical, options.weight, options.group, options.missing
    if named and not (test or options.other_targets or any(changes)):
        same_target = (options.target or named.schema.target).lower() == named.schema.target.lower()
        if same_target and options.task in (None, named.schema.task):
            return named

    # This brings in the table libraries, which a named data set does without.
    from bagwood.data.training import read_training_set, with_test_rows

    dataset, targets = read_training_set(data, options)
    if named and dataset.schema.columns == named.schema.columns:
        dataset = replace(dataset, image_shape=named.image_shape)
    if test is None and not (named and named.test):
        return dataset
    return with_test_rows(dataset, os.fspath(test or data), targets, options)


def _refuse_several(paths: list[str]) -> NoReturn:
    from bagwood.data.io.opening import open_grids
    from bagwood.data.io.scenes import needs_labels, scene_name

    open_grids(paths)  # It refuses tables.
    raise needs_labels(scene_name(paths))
