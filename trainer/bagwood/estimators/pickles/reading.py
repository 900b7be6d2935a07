"""Reads a pickle or a joblib file. Unless the file is trusted, it can make only plain data.

A pickle is a program: it looks functions up by name, calls them, and sets objects' state.
`find_class` limits the names, and `_is_safe` limits the states.
"""

import io
import math
import pickle
import re
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from sklearn import metrics

import bagwood
from bagwood.data.schema import Column
from bagwood.errors import BagwoodError
from bagwood.estimators.base import TreeEstimator
from bagwood.estimators.pickles.release_0_1 import OLD_MODULES, StandIn, migrated

_COMPRESSIONS = {b"x": "zlib", b"\x1f\x8b": "gzip", b"BZh": "bz2", b'\x04"M\x18': "lz4.frame"}
_COMPRESSIONS |= {b"\xfd7zXZ": "lzma", b"]\x00\x00": "lzma"}
_HARMLESS = re.compile(
    r"(builtins|__builtin__):(object|tuple|set|frozenset|slice|bytes|bytearray)"
    r"|copy_?reg:_reconstructor"
    r"|numpy\._core\.(multiarray:scalar|_internal:_convert_to_stringdtype_kwargs)"
    r"|numpy\.random\._pickle:__(randomstate|generator|bit_generator)_ctor"
    r"|numpy\.random\._(mt19937|pcg64|philox|sfc64):(MT19937|PCG64|PCG64DXSM|Philox|SFC64)"
    r"|numpy\.random\.bit_generator:(__pyx_unpickle_)?SeedSequence"
    r"|sklearn\.utils\._metadata_requests:(Method)?MetadataRequest"
    rf"|sklearn\.metrics\._(classification|regression|ranking):({'|'.join(metrics.__all__)})"
)
_SUBSTITUTES: dict[str, Any] = {
    # NumPy's own constructors would let a file pass off bytes as pointers to objects.
    "numpy:ndarray": StandIn,
    "numpy:memmap": StandIn,
    "numpy:dtype": lambda code, *_: np.dtype(str(code), copy=True),
    "numpy._core.multiarray:_reconstruct": lambda *_: np.empty(0),
    "numpy._core.numeric:_frombuffer": lambda *parts: _array(*parts),
    "_codecs:encode": lambda text, _: str.encode(text, "latin1"),
    **{f"{m}:{os}Path": Path for m in ("pathlib", "pathlib._local") for os in ("Posix", "Windows")},
}
_GENERATORS = np.random.RandomState, np.random.BitGenerator, np.random.SeedSequence


def read_pickle(path: Path, trusted: bool) -> Any:
    try:
        content = path.read_bytes()
        if module := next((m for key, m in _COMPRESSIONS.items() if content.startswith(key)), None):
            content = import_module(module).decompress(content)
        found = _Unpickler(io.BytesIO(content), path, trusted).load()
    except (BagwoodError, MemoryError):
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        raise BagwoodError(
            f"{path} cannot be read as a pickle or joblib file of a Bagwood estimator. It may be "
            f"cut short, or another kind of file ({type(error).__name__}: {error})."
        ) from error
    if not trusted and not isinstance(found, TreeEstimator):
        raise _refusal(path, f"a {type(found).__name__}")
    return found


def _refusal(path: Path, what: str) -> BagwoodError:
    return BagwoodError(
        f"{path} holds {what}, which is not a Bagwood estimator or plain data of one. If you trust "
        "the file, pass trusted=True to load, which lets it run any code."
    )


def _array(content: Any, dtype: Any, shape: Any, order: Any) -> np.ndarray:
    return np.frombuffer(bytearray(content), dtype).reshape(shape, order=order)


class _JoblibArray(StandIn):
    """Describes an array whose content follows in the file, outside the pickle's instructions."""


class _Unpickler(pickle._Unpickler):
    """It is the one written in Python, since the compiled one has no hook for setting a state."""

    def __init__(self, file: io.BytesIO, path: Path, trusted: bool) -> None:
        super().__init__(file)
        self.file, self.path, self.trusted = file, path, trusted

    def find_class(self, module: str, name: str) -> Any:
        key, old = f"{module}:{name}", OLD_MODULES.fullmatch(module)
        if not all(map(str.isidentifier, f"{module}.{name}".split("."))):
            raise pickle.UnpicklingError("it is not a pickle")
        if (old or module == "bagwood") and name.endswith(("Classifier", "Regressor")):
            return getattr(bagwood, name)
        if old:
            return Column if name == "Column" else type(name, (StandIn,), {})
        if key == "joblib.numpy_pickle:NumpyArrayWrapper":
            return _JoblibArray
        if self.trusted or _HARMLESS.fullmatch(key):
            return super().find_class(module, name)
        if key in _SUBSTITUTES:
            return _SUBSTITUTES[key]
        raise _refusal(self.path, f"{module}.{name}")

    def _set_state(self: Any) -> None:
        target, state = self.stack[-2:]
        if not self.trusted and not _is_safe(target, state):
            raise _refusal(self.path, f"an altered {type(target).__name__}")
        fitted = state.get("_fitted") if isinstance(state, dict) else None
        if isinstance(fitted, StandIn):
            state["_fitted"] = migrated(fitted)
        self.load_build()
        if isinstance(target, _JoblibArray):
            self.stack[-1] = self._joblib_array(target)

    def _joblib_array(self, array: Any) -> Any:
        if array.dtype.hasobject:
            return _Unpickler(self.file, self.path, self.trusted).load()
        if getattr(array, "numpy_array_alignment_bytes", None):
            self.file.read(ord(self.file.read(1)))
        content = self.file.read(math.prod(array.shape) * array.dtype.itemsize)
        return _array(content, array.dtype, array.shape, array.order)

    dispatch: ClassVar = {**pickle._Unpickler.dispatch, pickle.BUILD[0]: _set_state}


def _is_safe(target: Any, state: Any) -> bool:
    """Whether the target can take this state without being made to misread memory."""
    if isinstance(target, np.dtype):  # Only its byte order and its unit of time may change.
        return target.kind != "V" and state[2:8] == target.__reduce__()[2][2:8]
    if isinstance(target, np.ndarray):
        _, shape, dtype, _, content = state
        return not target.size and (not dtype.hasobject or len(content) == math.prod(shape))
    is_request = type(target).__name__.endswith("MetadataRequest")
    if is_request or isinstance(target, StandIn | TreeEstimator):
        return isinstance(state, dict) and not any(name.startswith("__") for name in state)
    return isinstance(target, _GENERATORS)
