"""The decorators that compile our functions with Numba, all with the same flags.

Python calls a `kernel` or a `large_kernel`. Only compiled code can call the other functions,
because an entry point for Python would take longer to compile than the function itself.

Compiled kernels are cached on disk. Numba's own cache notices edits only in a function's own file,
fails the call on a full disk, and runs whatever bytes it finds. Ours is a folder that is named for
all the kernels' source and for the processor, and each file in it carries a checksum.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.extending import models, overload_method, register_model
from platformdirs import user_cache_path

from bagwood.kernels.numba_private import (
    InternalCompiler,
    InternalFunction,
    NoUnrollingCompiler,
    cache_in,
    defer_full_collections,
)

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it makes sums depend on the CPU.
_FLAGS: Any = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL = {**_FLAGS, "no_cpython_wrapper": True}
_INLINE = {**_INTERNAL, "forceinline": True}
_method_names: set[str] = set()


def kernel(function: Function, **options: Any) -> Function:
    """Compiles a function for Python to call. That happens on its first call, once per machine."""
    dispatcher = numba.jit(**_FLAGS, **options)(function)
    cache_in(cache_folder(), dispatcher)
    defer_full_collections(dispatcher)
    return cast(Function, dispatcher)


def large_kernel(function: Function) -> Function:
    """As `kernel`, but quicker to compile, since loops of unknown length are not unrolled."""
    return kernel(function, pipeline_class=NoUnrollingCompiler)


def inline(function: Function) -> Function:
    """Compiles a function into each of its callers."""
    return cast(Function, _internal(function, _INLINE))


def inline_once(function: Function) -> Function:
    """As `inline`, for a long function with one caller. It is not compiled on its own as well."""
    return cast(Function, numba.jit(inline="always", **_INTERNAL)(function))


def subroutine(function: Function) -> Function:
    """Compiles a function that is too long, or too rarely reached, to force into its callers."""
    return cast(Function, _internal(function, _INTERNAL))


def _internal(function: Function, options: Any) -> InternalFunction:
    return InternalFunction(function, targetoptions=options, pipeline_class=InternalCompiler)


def method(function: Function) -> Function:
    """Lets compiled code call a method of a named tuple that has been through `spans`.

    The method is looked up in the tuple's class while compiling, and is inlined. So a subclass can
    override it, and the choice costs nothing when the code runs. No tuple that goes through `spans`
    may have a field of the same name.
    """

    @wraps(function)
    def look_up(owner: Any, *args: Any) -> Any:
        return getattr(owner.instance_class, name)

    if (name := function.__name__) not in _method_names:
        _method_names.add(name)
        jit_options = {**_INLINE, "pipeline_class": InternalCompiler}
        options: Any = {"jit_options": jit_options, "strict": False}
        overload_method(TupleWithMethods, name, **options)(look_up)
    return function


class TupleWithMethods(numba.types.NamedTuple):
    """The Numba type that has our methods, so that other libraries' named tuples do not."""


register_model(TupleWithMethods)(models.TupleModel)


@cache
def cache_folder() -> Path:
    """Where the compiled code for this source, these versions and this processor is kept."""
    config: Any = numba.config
    machine = (
        sys.version,
        numba.__version__,
        config.CPU_NAME or binding.get_host_cpu_name(),
        config.CPU_FEATURES or binding.get_host_cpu_features().flatten(),
        config.BOUNDSCHECK,
    )
    digest = hashlib.sha256(repr(machine).encode())
    for file in sorted(Path(__file__).parent.rglob("[!.]*.py")):
        digest.update(file.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("bagwood") / "kernels"
    return Path(root) / digest.hexdigest()[:16]
