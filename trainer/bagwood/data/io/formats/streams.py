"""A file as text, through whatever compresses it."""

import codecs
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import chardet
from xopen import xopen

from bagwood.data.io.failures import ShortLines
from bagwood.data.io.location import FileLocation
from bagwood.errors import BagwoodError

ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""With more to choose from, a few accents among numbers are taken for Thai or Hebrew."""
SAMPLE_BYTES = 4 << 20
COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def start_of(location: FileLocation) -> bytes:
    with _unpacked(location) as binary:
        return binary.read(1 << 18).removeprefix(codecs.BOM_UTF8) + b"\n"


def encoding_of(location: FileLocation) -> str:
    with _unpacked(location) as binary:
        sample = binary.read(SAMPLE_BYTES)
    found = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=ENCODINGS)["encoding"]
    if found is None:
        raise BagwoodError(f"{location.name} is not text, Parquet, xlsx, zarr or NetCDF.")
    return "utf-8" if found == "ascii" else found  # An accent may come after the sample.


@contextmanager
def _unpacked(location: FileLocation) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        file: Any = stack.enter_context(location.open())
        if location.name.lower().endswith(".zip"):
            archive = zipfile.ZipFile(file)
            members = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
            if len(members) != 1:
                raise BagwoodError(
                    f"{location.name} holds {len(members)} files. Unpack it and name one."
                )
            file = archive.open(members[0])
        yield stack.enter_context(xopen(file, "rb", threads=0))


@contextmanager
def open_text(location: FileLocation, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """Opens a file as text. Without an `encoding`, chardet chooses among `ENCODINGS`."""
    encoding = encoding or encoding_of(location)
    try:
        with _unpacked(location) as binary:
            lines = io.BufferedReader(ShortLines(binary, location.name), 1 << 18)
            yield io.TextIOWrapper(lines, encoding)
    except UnicodeError:
        raise BagwoodError(
            f"{location.name} is not {encoding} throughout. Save it as UTF-8, or give --encoding."
        ) from None
