"""Reads a cluster file into the settings of its kind of cluster, and says what is wrong with it."""

import dataclasses
import difflib
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import yaml

from bagwood_cluster.errors import ClusterError

T = TypeVar("T")

_WORDS = {
    int: "a whole number from 1",
    str: "text",
    Path: "a path",
    list: "a list of text",
    dict: "a mapping",
}


class _Loader(yaml.SafeLoader):
    """Keeps an unquoted wall time such as 1:30:00 as text. YAML would read it as 5400."""

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        return node.value if ":" in node.value else super().construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)


def read_cluster_file(path: Path) -> dict[str, Any]:
    """Return a file's settings, with names in lower case and with underscores for hyphens."""
    try:
        values = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise ClusterError(f"Cannot read the cluster file {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise ClusterError(f"{path} is not valid YAML{where}: {problem}.") from error
    if not isinstance(values, dict):
        raise ClusterError(f"{path} must hold `name: value` lines, such as `kind: ssh`.")
    return {str(name).lower().replace("-", "_"): value for name, value in values.items()}


def parse_settings(settings: type[T], values: dict[str, Any], source: str) -> T:
    """Check `values` against the dataclass `settings`, and return an instance of it."""
    fields = {field.name: field for field in dataclasses.fields(settings)}  # type: ignore[arg-type]
    parsed = {}
    for name, value in values.items():
        if name not in fields:
            close = difflib.get_close_matches(name, fields, 1)
            hint = f"Did you mean {close[0]}?" if close else f"It takes {', '.join(fields)}."
            raise ClusterError(f"{source} has an unknown setting {name!r}. {hint}")
        if value is not None:
            parsed[name] = _parse(value, fields[name].type, name, source)
    for name, field in fields.items():
        if field.default is field.default_factory is dataclasses.MISSING and name not in parsed:
            raise ClusterError(f"{source} needs the setting `{name}`.")
    return settings(**parsed)


def _parse(value: Any, annotation: Any, name: str, source: str) -> Any:
    options = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    types = [get_origin(option) or option for option in options]
    if Path in types and isinstance(value, str):
        return (Path(source).expanduser().parent / Path(value).expanduser()).absolute()
    if (
        type(value) not in types
        or (isinstance(value, int) and value < 1)
        or (isinstance(value, list) and not all(isinstance(item, str) for item in value))
    ):
        raise ClusterError(f"In {source}, `{name}` must be {_WORDS[types[0]]}, not {value!r}.")
    return value


def memory_bytes(size: str | int) -> int:
    """Return a worker's memory, such as "4GB", in bytes."""
    from dask.utils import parse_bytes

    try:
        count = parse_bytes(size)
    except ValueError:
        count = 0
    if count < 50e6:
        raise ClusterError(f"A worker's memory must be a size such as 4GB, not {size!r}.")
    return count
