"""Compile loops with numba once, and load them in later runs without importing numba.

Importing numba and loading one function from its own cache takes several times as long as everything else that pad
does to a short clip. So each loop is compiled as a C function, its object code is kept in the user's cache folder,
and llvmlite alone loads it. A loop therefore takes only numbers and C-contiguous arrays, allocates nothing but
`scratch`, raises nothing, and returns a float or nothing. Calls release the GIL.
"""

import ctypes
import functools
import hashlib
import logging
import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
# For each argument: its dtype's name, and its number of axes (None for a plain number).
Layout = tuple[tuple[str, int | None], ...]

# NaN marks a missing sample, so the flags that assume finite values stay off.
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy"}
_ENTRY = "pad_entry"
_DIGEST_BYTES = hashlib.sha256().digest_size

log = logging.getLogger(__name__)
_lock = threading.Lock()
_unregistered: list[Callable[..., Any]] = []
_engines: list[object] = []  # Machine code lives only as long as its engine.


def scratch(size: int) -> np.ndarray:
    """Uninitialised float64 working space. In compiled code it is on the stack, so small ones live in registers."""
    return np.empty(size)


def inline(function: Function) -> Function:
    """Let compiled loops call this function. It stays an ordinary function for Python."""
    _unregistered.append(function)
    return function


def compiled(function: Callable[..., float | None]) -> Callable[..., float]:
    """Run this function as machine code. Arguments passed by keyword are compile-time constants, and come last."""
    inline(function)
    loaded: dict[object, Callable[..., float]] = {}

    @functools.wraps(function)
    def call(*arguments: Any, **constants: int) -> float:
        layout: list[tuple[str, int | None]] = []
        values: list[float] = []
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                if not argument.flags.c_contiguous:
                    raise TypeError(f"{function.__name__} needs C-contiguous arrays")
                layout.append((argument.dtype.char, argument.ndim))
                values += (argument.ctypes.data, *argument.shape)
            else:
                layout.append(("d" if isinstance(argument, float) else "q", None))
                values.append(argument)
        key = (*layout, *constants.items())
        if key not in loaded:
            with _lock:
                if key not in loaded:
                    loaded[key] = _load(function, tuple(layout), constants)
        return loaded[key](*values)

    return call


@functools.cache
def _host() -> tuple[Any, str]:
    """llvmlite, ready for use, and a digest of all that the machine code depends on."""
    import llvmlite
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    host = (llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_features().flatten())
    return llvm, hashlib.sha256(sources + repr(host).encode()).hexdigest()


def _target_machine() -> Any:
    llvm, _ = _host()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=3, jit=True
    )


def _load(function: Callable[..., Any], layout: Layout, constants: dict[str, int]) -> Callable[..., float]:
    import platformdirs

    llvm, host_digest = _host()
    variant = hashlib.sha256(repr((host_digest, function.__module__, layout, constants)).encode()).hexdigest()
    folder = Path(os.environ.get("PAD_CACHE_DIR") or platformdirs.user_cache_dir("pad"))
    path = folder / f"{function.__name__.lstrip('_')}-{variant[:24]}.bin"
    code = _read_cached(path)
    if code is None:
        code = _compile(function, layout, constants)
        _write_cached(path, code)

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    types: list[Any] = []
    for kind, axes in layout:
        types += [np.ctypeslib.as_ctypes_type(kind)] if axes is None else [ctypes.c_void_p, *[ctypes.c_int64] * axes]
    return ctypes.CFUNCTYPE(ctypes.c_double, *types)(engine.get_function_address(_ENTRY))


def _read_cached(path: Path) -> bytes | None:
    """The stored object code, if it is there and whole. Damaged code would crash the process."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None


def _write_cached(path: Path, code: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
        os.replace(file.name, path)
    except OSError:
        _say_once(f"{path.parent} cannot be written, so every run compiles; set PAD_CACHE_DIR to a folder that can")


@functools.cache
def _say_once(message: str) -> None:
    log.info(message)


@functools.cache
def _numba() -> Any:
    """numba, taught to put `scratch` on the stack."""
    import numba
    from numba.extending import intrinsic, overload

    @intrinsic
    def allocate(_typing: Any, size: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.alloca(context.get_data_type(numba.float64), size=arguments[0])

        return numba.types.CPointer(numba.float64)(numba.intp), emit

    overload(scratch, inline="always", strict=False)(lambda size: lambda size: numba.carray(allocate(size), size))
    return numba


def _compile(function: Callable[..., Any], layout: Layout, constants: dict[str, int]) -> bytes:
    """Object code for `function` behind a C entry point that takes each array as a pointer and its shape."""
    _say_once("compiling for this processor, on first use only")
    numba, (llvm, _) = _numba(), _host()
    while _unregistered:
        numba.extending.register_jitable(forceinline=True, **_OPTIONS)(_unregistered.pop())

    parameters: dict[str, Any] = {}
    arguments = []
    for index, (kind, axes) in enumerate(layout):
        name, element = f"a{index}", numba.from_dtype(np.dtype(kind))
        shape = [f"{name}_{axis}" for axis in range(axes or 0)]
        parameters[name] = element if axes is None else numba.types.CPointer(element)
        parameters.update(dict.fromkeys(shape, numba.int64))
        arguments.append(name if axes is None else f"carray({name}, ({', '.join(shape)},))")
    arguments += [f"{name}={value!r}" for name, value in constants.items()]
    call = f"function({', '.join(arguments)})"
    body = call if function.__annotations__["return"] in (float, "float") else f"({call}, 0.0)[1]"
    entry = eval(f"lambda {', '.join(parameters)}: {body}", {"function": function, "carray": numba.carray})

    built = numba.cfunc(numba.float64(*parameters.values()), forceinline=True, **_OPTIONS)(entry)
    module = llvm.parse_assembly(built.inspect_llvm())
    module.get_function(built.native_name).name = _ENTRY
    for symbol in module.functions:
        if not symbol.is_declaration and symbol.name != _ENTRY:
            symbol.linkage = llvm.Linkage.internal
    # With one way in, the optimiser sees the constants everywhere and drops numba's reference counting.
    machine = _target_machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    for symbol in module.functions:
        if symbol.is_declaration and symbol.name.lower().startswith(("numba", "nrt")):
            raise TypeError(f"{function.__name__} allocates or raises: it calls {symbol.name}")
    return machine.emit_object(module)
