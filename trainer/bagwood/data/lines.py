"""Stops a file that is one endless line before it fills the memory or the disk."""

import io
from typing import IO, Any

from bagwood.data import limits
from bagwood.errors import BagwoodError


class ShortLines(io.RawIOBase):
    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name, self._length = file, name, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._file.read(len(buffer))
        end = max(block.rfind(b"\n"), block.rfind(b"\r"))
        self._length = len(block) - end - 1 if end >= 0 else self._length + len(block)
        if self._length > limits.MAX_LINE_BYTES:
            raise BagwoodError(
                f"{self._name} has a line of over {limits.MAX_LINE_BYTES >> 20} MB, which is the "
                "limit. Check that it is a table with a line for each row."
            )
        buffer[: len(block)] = block
        return len(block)
