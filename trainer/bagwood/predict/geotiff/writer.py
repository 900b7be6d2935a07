"""Writes a map as a tiled GeoTIFF, a window at a time.

All the bands of a GeoTIFF share one type, and only a file of one band has a colour table. So the
classes have a file to themselves, and their probabilities and margin go into files beside it.
"""

import os
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from bagwood.data.io.location import local_path
from bagwood.data.io.output import check_output, replacing
from bagwood.data.raster.georeference import Georeference
from bagwood.data.schema import Schema
from bagwood.errors import BagwoodError
from bagwood.predict.geotiff.legend import Legend, plain_text
from bagwood.predict.tables import Outputs

_COMPANIONS = {"shares": "probabilities", "margin": "margin"}
_SIDECARS = (".aux.xml", ".ovr", ".msk", ".vat.dbf")
"""What GDAL would read as part of a new file, though it was made for an earlier one."""
_PART_OF = "BAGWOOD_MAP"
_CACHE_BYTES = 2**27
_LAYOUT = {"tiled": True, "compress": "deflate", "interleave": "band", "bigtiff": "if_safer"}


@dataclass
class _File:
    """One of the files that make up a map."""

    name: str
    path: Path
    outputs: list[str]
    descriptions: list[str]
    legend: Legend | None = None
    tags: dict[str, str] = field(default_factory=dict)
    written: list[tuple[Window, int]] = field(default_factory=list)
    """Each window, with its checksum."""

    def create(self, draft: Path, grid: Georeference) -> Any:
        gap = self.legend.codes[-1] if self.legend else np.float32(np.nan)
        shape = {"count": len(self.descriptions), "height": grid.shape[0], "width": grid.shape[1]}
        place = {"crs": grid.crs, "transform": grid.transform}
        values = {"dtype": gap.dtype, "nodata": gap.item(), "zlevel": 4 if self.legend else 1}
        file = _open(draft, "w", **shape, **place, **values, **_LAYOUT)
        file.descriptions = self.descriptions
        file.update_tags(**self.tags)
        if self.legend:
            self.legend.label(file)
        return file

    def write(self, file: Any, window: Window, outputs: Outputs) -> None:
        if self.legend:
            values = self.legend.codes[outputs["prediction"]][None]
        else:
            stacked = np.dstack([outputs[name] for name in self.outputs])
            values = stacked.transpose(2, 0, 1).astype(np.float32, order="C")
            values[np.isnan(values)] = np.nan  # One spelling of NaN, for the checksum.
        file.write(values, window=window)
        self.written.append((window, _checksum(values)))

    def check(self, draft: Path) -> None:
        """GDAL writes tiles late, and rasterio does not say if a full disk lost some."""
        with _open(draft) as file:
            if any(_checksum(file.read(window=window)) != sum_ for window, sum_ in self.written):
                raise RasterioError("it did not read back as it was written")

    def sidecar(self, draft: Path) -> bytes | None:
        """The legend, with whatever GDAL could not fit into the file, such as an unusual CRS."""
        own = _beside(draft, ".aux.xml")
        if not (own.exists() or self.legend):
            return None
        root = ElementTree.XML(own.read_bytes() if own.exists() else "<PAMDataset/>")
        if self.legend:
            if (band := root.find("PAMRasterBand")) is None:
                band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
            band.extend(self.legend.for_sidecar())
        return ElementTree.tostring(root, "utf-8")


class GeoTiffMap:
    """A map whose files appear whole or not at all, and leave nothing of an earlier one."""

    def __init__(
        self, path: str, inputs: list[str], schema: Schema, grid: Georeference, outputs: list[str]
    ) -> None:
        self._grid, self.legend = grid, Legend.of(schema) if schema.classes else None
        path = local_path(path) if path.startswith(("~", "file://")) else path
        own = ["prediction"] if self.legend else outputs
        descriptions = [plain_text(schema.target), *own[1:]]
        self._files = [_File(path, check_output(path, inputs), own, descriptions, self.legend)]
        self.outdated: list[Path] = []
        """The companions of the map that this one replaces."""
        stem, suffix = os.path.splitext(path)
        for output, word in _COMPANIONS.items():
            name, tags = f"{stem}.{word}{suffix}", {_PART_OF: word}
            is_ours = _tag_of(name) == word
            if self.legend and output in outputs:
                if os.path.lexists(name) and not is_ours:
                    raise BagwoodError(f"{name} exists, and Bagwood did not write it. Move it.")
                bands = self.legend.names if output == "shares" else [word]
                where = check_output(name, inputs)
                self._files.append(_File(name, where, [output], bands, tags=tags))
            elif is_ours:
                with suppress(BagwoodError):  # It is an input now, so it stays.
                    check_output(name, inputs)
                    self.outdated.append(Path(name))
        places = [*(each.path for each in self._files), *self.outdated]
        places += [Path(each.name) for each in self._files]  # A name may be a link.
        self._stale = [_beside(place, ending) for place in places for ending in _SIDECARS]
        for sidecar in self._stale:
            check_output(sidecar, inputs)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self._files]

    def write(self, parts: Iterator[tuple[Sequence[slice], Outputs]]) -> None:
        """No file is replaced until all are whole, and no map ever has another's class names."""
        with ExitStack() as sidecars, ExitStack() as files:
            drafts = [files.enter_context(_drafting(each)) for each in self._files]
            self._write_drafts(drafts, parts)
            for each, draft in zip(self._files, drafts, strict=True):
                if content := each.sidecar(draft):
                    # GDAL looks beside the name that it is given, even if that is a link.
                    final = replacing(_beside(Path(each.name), ".aux.xml"), f"{each.name}.aux.xml")
                    sidecars.enter_context(final).write_bytes(content)
            for path in (*self._stale, *self.outdated):
                path.unlink(missing_ok=True)

    def _write_drafts(
        self, drafts: list[Path], parts: Iterator[tuple[Sequence[slice], Outputs]]
    ) -> None:
        pairs = list(zip(self._files, drafts, strict=True))
        try:
            with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
                with ExitStack() as closing:
                    files = [closing.enter_context(f.create(d, self._grid)) for f, d in pairs]
                    for place, outputs in parts:
                        for each, file in zip(self._files, files, strict=True):
                            each.write(file, Window.from_slices(*place), outputs)
                for each, draft in pairs:
                    each.check(draft)
        except RasterioError as error:
            raise BagwoodError(
                f"{self.names[0]} could not be written ({error.__cause__ or error}). "
                "Check that the disk has room."
            ) from error


@contextmanager
def _drafting(file: _File) -> Iterator[Path]:
    with replacing(file.path, file.name) as draft:
        try:
            draft.touch()  # So that a folder's own refusal is the message.
            yield draft
        finally:
            with suppress(OSError):
                _beside(draft, ".aux.xml").unlink()


def _open(path: str | Path, mode: str = "r", **profile: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path, mode, driver="GTiff", **profile)


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def _checksum(values: NDArray[Any]) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)


def _tag_of(path: str) -> str | None:
    with suppress(RasterioError):
        if os.path.isfile(path):
            with _open(path) as file:
                return file.tags().get(_PART_OF)
    return None
