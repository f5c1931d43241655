"""Loops that numba compiles on first use, and keeps in its cache for later runs.

numba is imported only when a loop is first called, so that a wrong call need not wait for it. Calls release the GIL.

Each variant of a loop has a folder of its own in the cache, an entry, which appears whole and is never changed. So no
run locks the cache or waits for another, and numba, which numbers the variants in a folder, cannot confuse two.
"""

import contextlib
import functools
import hashlib
import logging
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np

# A size that compiled code knows as a constant, so that it can unroll loops: a tuple's length is part of its type.
Size = tuple[int, ...]

# NaN marks a missing sample, so the flags that assume finite values stay off.
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy"}
_CHECKSUM = "checksum"

log = logging.getLogger(__name__)
_lock = threading.Lock()
_unregistered: list[Callable[..., Any]] = []


def size(count: int) -> Size:
    return (0,) * count


def scratch(count: int) -> np.ndarray:
    """Uninitialised float64 working space. In compiled code it is on the stack, so small ones live in registers."""
    return np.empty(count)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled loops call this function. It stays an ordinary function for Python."""
    _unregistered.append(function)
    return function


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Run this function as machine code."""
    dispatcher = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal dispatcher
        if dispatcher is None:
            with _lock:
                dispatcher = dispatcher or _dispatcher(function)
        return dispatcher(*arguments)

    return cast(Function, call)


@functools.cache
def _numba() -> Any:
    """numba, taught to put `scratch` on the stack."""
    import numba
    from numba.extending import intrinsic, overload

    @intrinsic
    def allocate(_typing: Any, count: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.alloca(context.get_data_type(numba.float64), size=arguments[0])

        return numba.types.CPointer(numba.float64)(numba.intp), emit

    overload(scratch, inline="always", strict=False)(lambda count: lambda count: numba.carray(allocate(count), count))
    return numba


@functools.cache
def _cache_folder() -> Path:
    """Its name depends on the compiler, and on all of this package, for a loop has helpers in other files."""
    import llvmlite
    import platformdirs

    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    versions = sys.version, _numba().__version__, llvmlite.__version__, np.__version__
    root = Path(os.environ.get("PAD_CACHE_DIR") or platformdirs.user_cache_dir("pad"))
    folder = root / hashlib.sha256(sources + repr(versions).encode()).hexdigest()[:8]
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True)
        log.info("compiling for this processor, on first use only")
    return folder


def _dispatcher(function: Callable[..., Any]) -> Any:
    numba = _numba()
    while _unregistered:
        numba.extending.register_jitable(forceinline=True, **_OPTIONS)(_unregistered.pop())
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher.compile = functools.partial(_compile, dispatcher.compile, dispatcher)
    return dispatcher


def _compile(find_or_compile: Callable[[Any], Any], dispatcher: Any, signature: Any) -> Any:
    """The cache only saves time: whatever it does not supply is compiled without it."""
    function, processor = dispatcher.py_func, dispatcher.targetctx.codegen().magic_tuple()
    variant = function.__code__.co_filename, function.__qualname__, signature, processor
    with _lock:
        if signature not in dispatcher.overloads:  # Another thread may have been first.
            entry = _cache_folder() / hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
            if code := _load(function, signature, entry) or _compile_and_store(function, signature, entry):
                dispatcher.add_overload(code)
        return find_or_compile(signature)


def _load(function: Callable[..., Any], signature: Any, entry: Path) -> Any:
    """None unless the entry is as it was stored. numba checks nothing, and damaged machine code would crash or lie."""
    with contextlib.suppress(Exception):
        if (entry / _CHECKSUM).read_bytes() == _checksum(entry, entry.name):
            cached = _cached_in(entry, function)
            cached.compile(signature)
            return cached.overloads[signature]
    return None


def _compile_and_store(function: Callable[..., Any], signature: Any, entry: Path) -> Any:
    """The code, stored or not. None if numba cannot so much as make a folder for it."""
    draft, cached = entry.with_name(f"{secrets.token_hex(4)}.part"), None
    shutil.rmtree(entry, ignore_errors=True)  # If there is one, it is bad.
    try:
        cached = _cached_in(draft, function)
        cached.compile(signature)
        (draft / _CHECKSUM).write_bytes(_checksum(draft, entry.name))
        with contextlib.suppress(OSError):  # Another run has just stored the same.
            draft.rename(entry)
    except OSError:
        _report_unwritable(entry.parent.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return cached and cached.overloads.get(signature)


def _cached_in(folder: Path, function: Callable[..., Any]) -> Any:
    """A dispatcher whose cache is that folder. Left to itself, numba would go elsewhere if it cannot write there."""
    numba = _numba()
    # numba reads these settings as it wraps a function. A program that uses pad keeps its own.
    theirs = numba.config.CACHE_DIR, numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_DIR, numba.config.CACHE_LOCATOR_CLASSES = str(folder), "UserProvidedCacheLocator"
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError as error:
        raise OSError(f"numba cannot write to {folder}") from error
    finally:
        numba.config.CACHE_DIR, numba.config.CACHE_LOCATOR_CLASSES = theirs


def _checksum(folder: Path, variant: str) -> bytes:
    """Of numba's index and code, and of the variant that they are for."""
    stored = b"".join(path.read_bytes() for path in sorted(folder.glob("*/*.nb[ic]")))
    return hashlib.sha256(variant.encode() + stored).digest()


@functools.cache
def _report_unwritable(root: Path) -> None:
    log.info(f"{root} is full or cannot be written, so every run compiles; set PAD_CACHE_DIR to another folder")
