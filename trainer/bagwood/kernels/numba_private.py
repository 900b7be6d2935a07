"""Everything that we take from Numba's private modules, so that an upgrade breaks only this file.

`tests/kernels/test_numba_private.py` names whatever a new version of Numba has changed.
"""

import contextlib
import gc
import hashlib
import pickle
import uuid
from functools import partial
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import caching, cgutils, compiler, imputils, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

_YOUNG_OBJECTS = 50_000

new_variable = cgutils.alloca_once_value
"""Emits a variable that starts with a value, and returns its address."""
iterator_step = imputils.iternext_impl(imputils.RefType.BORROWED)
"""Decorates the function that emits one step of an iterator."""


class InternalFunction(CPUDispatcher):
    """A function that is compiled once for all signed integers.

    Numba would compile it again for each width of integer, and for each constant passed to it.
    """

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = map(types.unliteral, args)
        widened = (types.int64 if kind in types.signed_domain else kind for kind in plain)
        return super().get_call_template(tuple(widened), kws)


class _OwnPasses(compiler.Compiler):
    """Runs `optimise` in place of Numba's passes, once a function is linked with what it calls."""

    optimise: Any

    def compile_extra(self, function: Any) -> Any:
        library = self.state.targetctx.codegen().create_library(function.__qualname__)
        library._optimize_final_module = partial(self.optimise, library)
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(function)


class InternalCompiler(_OwnPasses):
    """Leaves a function for its callers to link in and optimise, and makes no machine code of it.

    That code would never be run, and the work would add a quarter to a kernel's time to compile.
    """

    @staticmethod
    def optimise(library: Any) -> None:
        module = library._final_module
        library._shared_module = shared = module.clone()
        for part in module.functions:
            if not part.is_declaration and part.linkage.name in ("external", "linkonce_odr"):
                shared.get_function(part.name).linkage = "linkonce_odr"
                part.linkage = "available_externally"


class NoUnrollingCompiler(_OwnPasses):
    """For a large kernel whose loops mostly take few turns. Unrolled, they only compile slowly."""

    @staticmethod
    def optimise(library: Any) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=3)
        options.loop_unrolling = options.loop_interleaving = options.slp_vectorization = False
        passes = binding.create_pass_builder(library.codegen._tm, options)
        passes.getModulePassManager().run(library._final_module, passes)


def cache_in(folder: Path, dispatcher: Any) -> None:
    """Makes a function from `numba.njit` keep its compiled code in `folder`."""
    dispatcher._cache = _ChecksumCache(folder, f"{dispatcher.__module__}.{dispatcher.__name__}")


def defer_full_collections(dispatcher: Any) -> None:
    """Puts off garbage collections while the function compiles, which they slow by a tenth."""
    original = dispatcher.compile

    def compile(signature: Any) -> Any:
        with global_compiler_lock:  # So that no other thread takes our thresholds for the usual.
            young, middle, old = gc.get_threshold()
            gc.set_threshold(_YOUNG_OBJECTS, middle, 2**30)
            try:
                return original(signature)
            finally:
                gc.set_threshold(young, gc.get_threshold()[1], old)  # A local cluster sets it too.

    dispatcher.compile = compile


class _ChecksumCache(caching.NullCache):
    """Keeps one file for each signature, so there is no index that processes could race for.

    A cache that is unwritable, full or damaged costs a compilation and nothing else.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with contextlib.suppress(Exception):
            content = self._file(sig).read_bytes()
            checksum, pickled = content[:32], content[32:]
            if hashlib.sha256(pickled).digest() == checksum:
                key, code = pickle.loads(pickled)
                if key == (self._name, sig):
                    return compiler.CompileResult._rebuild(target_context, *code)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # The code holds addresses in this process.
            return
        pickled = serialize.dumps(((self._name, sig), cres._reduce()))
        unfinished = self._folder / f"{uuid.uuid4().hex}.partial"
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                unfinished.write_bytes(hashlib.sha256(pickled).digest() + pickled)
                unfinished.replace(self._file(sig))
            finally:
                unfinished.unlink(missing_ok=True)

    def _file(self, sig: Any) -> Path:
        digest = hashlib.sha256(repr(sig).encode()).hexdigest()
        return self._folder / f"{self._name}.{digest[:16]}.nbc"
