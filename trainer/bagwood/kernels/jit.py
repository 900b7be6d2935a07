"""The one set of compiler flags, and a compile cache that cannot serve stale or damaged code.

Numba's own cache notices edits only in a function's own file, fails the call on a full disk, lets
two processes race for one file, and runs whatever bytes it finds. Here each module caches into a
folder named for its source, the kernel sources that it imports, and the CPU, and each file carries
a checksum.
"""

import ast
import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import caching, serialize, types
from numba.core.registry import CPUDispatcher
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNELS = Path(__file__).parent
_PACKAGE = __name__.rpartition(".")[0]
# No fastmath: it makes sums depend on the CPU.
_FLAGS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compiles `function` on its first call, once per machine."""
    dispatcher: Any = numba.njit(**_FLAGS)(function)
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """A small helper that only kernels call, and that is compiled into them."""
    return cast(Function, numba.njit(forceinline=True, **_FLAGS)(function))


class _Internal(CPUDispatcher):
    """Compiled once for all signed integers, and not again for each constant that it is given."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = map(types.unliteral, args)
        widened = (types.int64 if kind in types.signed_domain else kind for kind in plain)
        return super().get_call_template(tuple(widened), kws)


def _internal(function: Function, *, forceinline: bool) -> Function:
    # Entry points for Python would take longer to compile than the function itself.
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": forceinline}
    return cast(
        Function, _Internal(function, targetoptions={"nopython": True, **options, **_FLAGS})
    )


def step(function: Function) -> Function:
    """Like `inline`, for a function of spans or lanes, which Python cannot call."""
    return _internal(function, forceinline=True)


def stage(function: Function) -> Function:
    """A `step` that is long or rarely reached, and so is not forced into its callers."""
    return _internal(function, forceinline=False)


@cache
def _imported_kernels(source: Path) -> frozenset[Path]:
    """`source`, and every kernel file that it imports, directly or not."""
    names: set[str] = set()
    for node in ast.parse(source.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(_PACKAGE):
            names |= {f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)}
    files = (_KERNELS.joinpath(*name.split(".")[2:]).with_suffix(".py") for name in names)
    return frozenset({source}).union(*(_imported_kernels(file) for file in files if file.is_file()))


@cache
def cache_folder(source: Path) -> Path:
    config: Any = numba.config
    machine = (
        sys.version,
        numba.__version__,
        config.CPU_NAME or binding.get_host_cpu_name(),
        config.CPU_FEATURES or binding.get_host_cpu_features().flatten(),
        config.BOUNDSCHECK,
    )
    digest = hashlib.sha256(repr(machine).encode())
    for file in sorted(_imported_kernels(source)):
        digest.update(file.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("bagwood") / "kernels"
    return Path(root) / f"{source.stem}-{digest.hexdigest()[:16]}"


class _Locator(caching._CacheLocator):
    def __init__(self, function: Any, source: str) -> None:
        self._py_file = source
        self._line = function.__code__.co_firstlineno
        self._folder = cache_folder(Path(source))

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> int:
        return 0  # The folder's name is the stamp, so a new install reuses compiled code.

    def get_disambiguator(self) -> str:
        return str(self._line)

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> "_Locator":
        return cls(py_func, py_file)


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]  # noqa: RUF012


class _Entries:
    """A function's compiled code, in one file for each signature, so there is no index to lock."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name

    def load(self, key: Any) -> Any:
        content = self._file(key).read_bytes()
        checksum, pickled = content[:32], content[32:]
        if hashlib.sha256(pickled).digest() != checksum:
            return None
        stored_key, code = pickle.loads(pickled)
        return code if stored_key == key else None

    def save(self, key: Any, code: Any) -> None:
        pickled = serialize.dumps((key, code))
        partial = self._folder / f"{uuid.uuid4().hex}.partial"
        try:
            partial.write_bytes(hashlib.sha256(pickled).digest() + pickled)
            partial.replace(self._file(key))
        finally:
            partial.unlink(missing_ok=True)

    def _file(self, key: Any) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return self._folder / f"{self._name}.{digest[:16]}.nbc"


class _Cache(caching.FunctionCache):
    """A cache that is unwritable, full or damaged costs a compilation and nothing else."""

    _impl_class = _Files

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _Entries(self.cache_path, self._impl.filename_base)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)
