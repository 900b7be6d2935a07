"""What we rely on in Numba beyond its public interface. A failure here names what it changed."""

import gc
import inspect
import re
from importlib import import_module
from pathlib import Path

import numba
import numpy as np
import pytest

import bagwood
from bagwood.kernels.numba_private import defer_full_collections

ADAPT = f"Numba {numba.__version__} has changed; adapt bagwood/kernels/numba_private.py"


@pytest.mark.parametrize(
    ("module", "name", "parameters"),
    [
        ("caching", "NullCache.load_overload", ["self", "sig", "target_context"]),
        ("caching", "NullCache.save_overload", ["self", "sig", "cres"]),
        ("cgutils", "alloca_once_value", ["builder", "value"]),
        ("imputils", "iternext_impl", ["ref_type"]),
        ("compiler", "CompileResult._reduce", ["self"]),
        ("compiler", "CompileResult._rebuild", ["target_context"]),
        ("registry", "CPUDispatcher.get_call_template", ["self", "args", "kws"]),
        ("serialize", "dumps", ["obj"]),
    ],
)
def test_the_private_functions_are_there(module, name, parameters):
    found = import_module(f"numba.core.{module}")
    for part in name.split("."):
        assert hasattr(found, part), ADAPT
        found = getattr(found, part)
    assert list(inspect.signature(found).parameters)[: len(parameters)] == parameters, ADAPT


def test_a_dispatcher_uses_the_cache_that_we_give_it(tmp_path):
    from bagwood.kernels.numba_private import cache_in

    def double(x):
        return 2 * x

    for hits in (0, 1):
        dispatcher = numba.njit(double)
        cache_in(tmp_path, dispatcher)
        assert dispatcher(4) == 8
        assert len(dispatcher.stats.cache_hits) == hits, ADAPT


def test_an_internal_function_is_compiled_once_for_all_integers():
    from bagwood.kernels.jit import inline

    double = inline(lambda x: 2 * x)
    assert numba.njit(lambda x: double(1) + double(2) + double(x))(np.int32(3)) == 12
    assert double.signatures == [(numba.int64,)], ADAPT


def test_an_internal_function_has_machine_code_only_in_its_callers():
    from bagwood.kernels.jit import subroutine

    triple = subroutine(lambda x: 3 * x)
    assert numba.njit(lambda x: triple(x))(5) == 15
    (compiled,) = triple.overloads.values()
    alone = compiled.library.get_function(compiled.fndesc.mangled_name)
    assert alone.linkage.name == "available_externally", ADAPT


def test_a_large_kernel_inlines_what_it_calls_and_unrolls_no_loop():
    from bagwood.kernels.jit import inline
    from bagwood.kernels.numba_private import NoUnrollingCompiler

    scramble = inline(lambda x: x * 12345 ^ (x >> 7))

    def repeat(x, times):
        for _ in range(times):
            x = scramble(x)
        return x

    function = numba.njit(repeat, pipeline_class=NoUnrollingCompiler)
    assert function(1, 2) == 12345**2 ^ (12345 >> 7)
    (compiled,) = function.overloads.values()
    code = str(compiled.library.get_function(compiled.fndesc.mangled_name))
    assert code.count(", 12345") == 1, ADAPT


def test_no_other_module_imports_them():
    files = Path(bagwood.__file__).parent.rglob("*.py")
    users = [file.name for file in files if re.search(rb"numba\.core", file.read_bytes())]
    assert users == ["numba_private.py"]


def test_full_collections_are_put_off_only_while_a_kernel_compiles():
    def noted(value):
        raise NotImplementedError

    @numba.extending.overload(noted)
    def _(value):
        seen.append(gc.get_threshold())
        return lambda value: value

    seen, usual, function = [], gc.get_threshold(), numba.njit(lambda value: noted(value))
    defer_full_collections(function)
    assert function(3) == 3
    assert seen[0][2] > usual[2] and gc.get_threshold() == usual
