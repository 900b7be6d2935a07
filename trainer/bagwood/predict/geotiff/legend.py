"""The number and the colour that each class has in a GeoTIFF, and how GDAL is told their names."""

import colorsys
import re
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import NDArray

from bagwood.data.schema import Schema

_USUAL_COLOURS = {
    "water|lakes?|rivers?|sea|ocean": "3a76c4",
    "forests?|trees?|wood(land)?s?": "1e6b3a",
    "grass(land)?|herbaceous|pasture|meadow": "a6d16a",
    "shrub(land)?s?|scrub": "a08b3e",
    "crop(land)?s?|agricultur(e|al)|arable": "f2cf4a",
    "urban|built(up)?|developed|settlements?": "c8453c",
    "bare|barren|sand|sediment|soil": "d8c3b0",
    "wetlands?|marsh": "4fb8b0",
    "snow|ice": "e3f0fa",
}
"""The colours that readers of land-cover maps expect."""
_GOLDEN_TURN = 0.381966
_TABLE_FIELDS = ("Value", 0, 5), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8)
"""Each with GDAL's numbers for its type and its use."""


@dataclass(frozen=True)
class Legend:
    names: list[str]
    codes: NDArray[Any]
    """For each class, and then for NoData, in the type of the file."""
    colours: NDArray[np.uint8]
    """(class, channel)."""

    @classmethod
    def of(cls, schema: Schema) -> "Legend":
        """Whole numbers stay as they are. Other classes are numbered from 1."""
        classes = schema.classes
        own = all(isinstance(c, int | float) and c % 1 == 0 and abs(c) < 2**31 for c in classes)
        codes = list(map(int, classes if own else range(1, len(classes) + 1)))
        dtype, gap = np.dtype(np.int32), -(2**31)
        if min(codes) >= 0 and max(codes) + (0 in codes) < 2**16:
            dtype = np.min_scalar_type(max(codes) + (0 in codes))
            gap = np.iinfo(dtype).max if 0 in codes else 0
        labels = codes if own and schema.labels.dtype.kind == "f" else schema.labels
        names = [plain_text(label) for label in labels]
        return cls(names, np.array([*codes, gap], dtype), _colours(names))

    @property
    def has_palette(self) -> bool:
        """A GeoTIFF has no colour table for numbers that are negative, or above 65,535."""
        return self.codes.dtype.kind == "u"

    def label(self, file: Any) -> None:
        """Puts what the TIFF format has room for into rasterio's open file."""
        codes, gap = self.codes[:-1].tolist(), int(self.codes[-1])
        file.update_tags(1, **{f"CLASS_{c}": n for c, n in zip(codes, self.names, strict=True)})
        if self.has_palette:
            table = {c: (*rgb, 255) for c, rgb in zip(codes, self.colours.tolist(), strict=True)}
            file.write_colormap(1, {**table, gap: (0, 0, 0, 0)})

    def for_sidecar(self) -> list[Element]:
        """The category names and the attribute table, which GDAL reads only from a .aux.xml."""
        by_code = dict(zip(self.codes[:-1].tolist(), self.names, strict=True))
        categories, table = Element("CategoryNames"), Element("GDALRasterAttributeTable")
        for code in range(max(by_code) + 1) if self.has_palette else ():
            SubElement(categories, "Category").text = by_code.get(code)
        for index, about in enumerate(_TABLE_FIELDS):
            field = SubElement(table, "FieldDefn", index=str(index))
            for tag, text in zip(("Name", "Type", "Usage"), about, strict=True):
                SubElement(field, tag).text = str(text)
        for index, (pair, rgb) in enumerate(zip(by_code.items(), self.colours, strict=True)):
            row = SubElement(table, "Row", index=str(index))
            for cell in (*pair, *rgb):
                SubElement(row, "F").text = str(cell)
        return [categories, table] if self.has_palette else [table]


def plain_text(name: object) -> str:
    """GDAL keeps names in XML, which cannot hold control characters."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", str(name))


def _colours(names: list[str]) -> NDArray[np.uint8]:
    usual, colours, others = dict(_USUAL_COLOURS), [], 0
    for name in names:
        words = re.findall(r"[a-z]+", name.lower())
        kinds = [kind for kind in usual if any(re.fullmatch(kind, word) for word in words)]
        if kinds and not {"non", "no", "not"} & {*words}:
            colours.append(list(bytes.fromhex(usual.pop(kinds[0]))))
            continue
        hue, light = (0.78 + others * _GOLDEN_TURN) % 1, (0.5, 0.7, 0.33)[others % 3]
        strength = 0.7 - 0.05 * (others % 7)
        colours.append([round(255 * part) for part in colorsys.hls_to_rgb(hue, light, strength)])
        others += 1
    return np.array(colours, np.uint8)
