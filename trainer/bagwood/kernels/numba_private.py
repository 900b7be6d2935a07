"""Everything that we take from Numba's private modules, so that an upgrade breaks only this file.

`tests/kernels/test_numba_private.py` names whatever a new version of Numba has changed.
"""

import contextlib
import gc
import hashlib
import pickle
import uuid
from pathlib import Path
from typing import Any

from numba import types
from numba.core import caching, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher


class InternalFunction(CPUDispatcher):
    """A function that is compiled once for all signed integers.

    Numba would compile it again for each width of integer, and for each constant passed to it.
    """

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = map(types.unliteral, args)
        widened = (types.int64 if kind in types.signed_domain else kind for kind in plain)
        return super().get_call_template(tuple(widened), kws)


class InternalCompiler(compiler.Compiler):
    """Optimises a function for its callers to link in, but makes no machine code of it alone.

    That code would never be run, and takes a tenth of a kernel's time to compile.
    """

    def compile_extra(self, function: Any) -> Any:
        library = self.state.targetctx.codegen().create_library(function.__qualname__)
        optimise = library._optimize_final_module

        def optimise_for_linking() -> None:
            optimise()
            module = library._final_module
            library._shared_module = shared = module.clone()
            for part in module.functions:
                if not part.is_declaration and part.linkage.name in ("external", "linkonce_odr"):
                    shared.get_function(part.name).linkage = "linkonce_odr"
                    part.linkage = "available_externally"

        library._optimize_final_module = optimise_for_linking
        self.state.library = library
        return super().compile_extra(function)


def cache_in(folder: Path, dispatcher: Any) -> None:
    """Makes a function from `numba.njit` keep its compiled code in `folder`."""
    dispatcher._cache = _ChecksumCache(folder, f"{dispatcher.__module__}.{dispatcher.__name__}")


def defer_full_collections(dispatcher: Any) -> None:
    """Puts off full garbage collections while the function compiles, which they slow by a tenth."""
    original = dispatcher.compile

    def compile(signature: Any) -> Any:
        with global_compiler_lock:  # So that no other thread takes our thresholds for the usual.
            usual = gc.get_threshold()
            gc.set_threshold(*usual[:2], 2**30)
            try:
                return original(signature)
            finally:
                gc.set_threshold(*usual)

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
        partial = self._folder / f"{uuid.uuid4().hex}.partial"
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(hashlib.sha256(pickled).digest() + pickled)
                partial.replace(self._file(sig))
            finally:
                partial.unlink(missing_ok=True)

    def _file(self, sig: Any) -> Path:
        digest = hashlib.sha256(repr(sig).encode()).hexdigest()
        return self._folder / f"{self._name}.{digest[:16]}.nbc"
