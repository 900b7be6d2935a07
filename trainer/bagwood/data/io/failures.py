"""Turns whatever goes wrong while a file is read into one line, without any credentials."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from bagwood.data import limits
from bagwood.errors import BagwoodError

_NETWORK_PACKAGES = ("aiohttp", "aiobotocore", "botocore")
_TRANSFER_WORDS = ("Payload", "Incomplete", "Timeout", "Connect", "Streaming", "HTTPClient")


@contextmanager
def reporting_errors(name: str) -> Iterator[None]:
    """Turns the errors of the formats' libraries, which are of every kind, into `BagwoodError`."""
    try:
        yield
    except (BagwoodError, MemoryError):
        raise
    except Exception as error:
        raise BagwoodError(_remote_failure(name, error) or _damage(name, error)) from error


def _damage(name: str, error: Exception) -> str:
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    if "://" in cause or not cause:
        cause = type(error).__name__
    return f"{name} cannot be read ({cause[:200]}). Check that it is whole and of a known format."


def _remote_failure(name: str, error: BaseException | None) -> str | None:
    """The file system's library wraps the network's error in its own."""
    while error is not None:
        kinds = [
            kind.__name__
            for kind in type(error).__mro__
            if kind.__module__.partition(".")[0] in _NETWORK_PACKAGES
        ]
        response = getattr(error, "response", None)
        if kinds and isinstance(response, dict):
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            if status in (401, 403):
                return (
                    f"S3 refused access to {name} ({response['Error']['Code']}). Check the name "
                    "and the keys. Reading needs s3:GetObject. Folders, globs and zarr stores also "
                    "need s3:ListBucket, without which a key that does not exist is refused too."
                )
        if "NoCredentialsError" in kinds:
            return (
                f"There are no S3 keys to read {name} with. Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, on every machine that reads it."
            )
        if any(word in kind for kind in kinds for word in _TRANSFER_WORDS):
            return (
                f"The transfer of {name} failed or broke off ({kinds[0]}). "
                "Check the network, and run the command again."
            )
        error = error.__cause__
    return None


class ShortLines(io.RawIOBase):
    """Passes a file through, and stops at an endless line before it fills the memory."""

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
