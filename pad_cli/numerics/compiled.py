"""Loops that numba compiles on first use, and keeps in its cache for later runs.

numba is imported only when a loop is first called, so that a wrong call need not wait for it. Calls release the GIL.
"""

import functools
import hashlib
import logging
import os
import pickle
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np

# A size that compiled code knows as a constant, so that it can unroll loops: a tuple's length is part of its type.
Size = tuple[int, ...]

# NaN marks a missing sample, so the flags that assume finite values stay off.
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy"}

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
def _cache_folder() -> Path | None:
    """numba notices an edit only in a loop's own file, so the folder's name depends on all of this package."""
    import platformdirs

    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = Path(os.environ.get("PAD_CACHE_DIR") or platformdirs.user_cache_dir("pad"))
    folder = root / hashlib.sha256(sources).hexdigest()[:8]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_new = not any(folder.iterdir())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        log.info(f"{root} cannot be written, so every run compiles; set PAD_CACHE_DIR to a folder that can")
        return None
    if is_new:
        log.info("compiling for this processor, on first use only")
    return folder


def _dispatcher(function: Callable[..., Any]) -> Any:
    numba, folder = _numba(), _cache_folder()
    while _unregistered:
        numba.extending.register_jitable(forceinline=True, **_OPTIONS)(_unregistered.pop())
    if folder is None:
        return numba.njit(nogil=True, **_OPTIONS)(function)
    # numba reads this setting as it wraps a function. A program that uses pad keeps its own.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = theirs
    dispatcher.compile = functools.partial(_compile, dispatcher.compile, dispatcher, folder / "lock")
    return dispatcher


def _compile(load_or_compile: Callable[[Any], Any], dispatcher: Any, lock: Path, signature: Any) -> Any:
    """One process at a time: two that stored different variants of a loop could give them the same file."""
    import filelock

    with filelock.FileLock(lock):
        try:
            return load_or_compile(signature)
        except pickle.UnpicklingError, EOFError:  # A damaged file. Without its index, the loop is compiled again.
            for index in Path(dispatcher.stats.cache_path).glob(f"*.{dispatcher.__name__}-*.nbi"):
                index.unlink()
        except OSError:  # It was compiled, and is found now, but could not be stored.
            pass
        return load_or_compile(signature)
