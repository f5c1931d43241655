"""Threads, progress and overflow storage: what lets a fit run on any length in bounded memory."""

import bisect
import contextlib
import ctypes
import functools
import os
import sys
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from io import BufferedRandom
from pathlib import Path

import numpy as np

Span = tuple[int, int]
Progress = Callable[[str, float], None]

# A job that has a folder streams, and keeps little in memory. A call from Python holds its whole result anyway.
_STREAMING_BYTES, _MEMORY_BYTES = 8 << 20, 96 << 20
# Work that grows with a recording is done a block at a time. So many samples, or so many nodes with all that is worked
# out for them, are a few megabytes: enough to outweigh the calls, and few enough to stay near the processor.
BLOCK_SAMPLES, BLOCK_NODES = 1 << 18, 1 << 15
# Reading and writing are serial, so more threads would add memory and no speed.
_MOST_THREADS = 4


class _Thread(threading.local):
    """Each calling thread keeps its pool between calls, and a forked process starts its own.

    Work that is mapped from within a pool stays in its thread.
    """

    def __init__(self) -> None:
        self.is_pooled, self.pool = False, functools.lru_cache(1)(_start_pool)


def _start_pool(_process: int, threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, initializer=setattr, initargs=(_thread, "is_pooled", True))


_thread = _Thread()


def available_cores() -> int:
    return os.process_cpu_count() or 1


def _release_memory() -> None:
    """glibc keeps what threads have freed, for those threads alone. Other allocators give it back by themselves."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def spans(total: int, size: int) -> list[Span]:
    """Consecutive (start, stop) pairs of at most `size` that cover `total`."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]


def sample_blocks(total: int, width: int = 1, least: int = 1, multiple: int = 1) -> list[Span]:
    """Of rows that each stand for `width` samples. Each starts at a `multiple`."""
    return spans(total, multiple * max(max(BLOCK_SAMPLES // width, least) // multiple, 1))


def node_blocks(total: int) -> list[Span]:
    return spans(total, BLOCK_NODES)


def sample_batches(samples: np.ndarray) -> list[slice]:
    """Of rising sample numbers, those that share a block."""
    return _alike(samples // BLOCK_SAMPLES)


def node_batches(nodes: np.ndarray) -> list[slice]:
    return _alike(nodes // BLOCK_NODES)


def _alike(rising: np.ndarray) -> list[slice]:
    bounds = [*np.flatnonzero(np.diff(rising, prepend=-np.inf)).tolist(), len(rising)]
    return list(map(slice, bounds[:-1], bounds[1:], strict=True))


def even_spans(total: int, size: int) -> list[Span]:
    """The same, but all alike, and one or an even number, so that threads finish together."""
    count = -(-total // size)
    count = min(count + count % 2, total) if count > 1 else 1
    return [(total * k // count, total * (k + 1) // count) for k in range(count)]


def edge_padded(read: Callable[[int, int], np.ndarray], length: int, start: int, stop: int) -> np.ndarray:
    """read(start, stop), with the first and last row repeated where the span reaches past [0, length)."""
    if start >= 0 and stop <= length:
        return read(start, stop)
    first = min(max(start, 0), length - 1)
    inside = read(first, min(max(stop, 1), length))
    before = min(max(first - start, 0), stop - start - len(inside))
    rows = np.empty((stop - start, *inside.shape[1:]), inside.dtype)
    rows[:before], rows[before : before + len(inside)], rows[before + len(inside) :] = inside[0], inside, inside[-1]
    return rows


class Workspace:
    """The resources of one job. Stored rows stay in memory up to a fixed size, then move to a nameless file."""

    def __init__(self, threads: int = 1, progress: Progress | None = None, folder: Path | None = None) -> None:
        self.threads = min(threads, _MOST_THREADS)
        self.progress = progress
        self._lock = threading.Lock()
        self._folder, self._held_bytes = folder, 0
        self._files: list[BufferedRandom] = []
        self._finalise = weakref.finalize(self, _discard, self._files)

    def fresh(self) -> Workspace:
        """Another like it, whose storage is freed by itself."""
        return Workspace(self.threads, self.progress, self._folder)

    def alone(self) -> Workspace:
        """One without threads, for work that stores little."""
        return Workspace(1, self.progress)

    def close(self) -> None:
        self._finalise()

    def map[Item, Product](
        self, function: Callable[[Item], Product], items: Sequence[Item], stage: str = ""
    ) -> Iterator[Product]:
        """function(item) for each item in order, with only a few under way at a time."""
        for done, product in enumerate(self._ahead(function, items), 1):
            yield product
            if stage and self.progress and not _thread.is_pooled:
                self.progress(stage, done / len(items))

    def _ahead[Item, Product](self, function: Callable[[Item], Product], items: Sequence[Item]) -> Iterator[Product]:
        if self.threads == 1 or len(items) == 1 or _thread.is_pooled:
            yield from map(function, items)
            return
        pool, waiting = _thread.pool(os.getpid(), self.threads), deque[Future[Product]]()
        try:
            for item in items:
                waiting.append(pool.submit(function, item))
                if len(waiting) > self.threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()
        if self._folder and len(items) > 2 * self.threads:
            _release_memory()

    def store(self, rows: np.ndarray) -> np.ndarray | int:
        """A copy of them, or once memory is used up their position in the file."""
        with self._lock:
            self._held_bytes += rows.nbytes
            if rows.size and self._held_bytes > (_STREAMING_BYTES if self._folder else _MEMORY_BYTES):
                if not self._files:
                    self._files.append(tempfile.TemporaryFile(dir=self._folder))  # noqa: SIM115
                position = self._files[0].seek(0, 2)
                self._files[0].write(np.ascontiguousarray(rows).data.cast("B"))
                return position
        return np.array(rows, order="C")

    def fetch(self, stored: np.ndarray | int, first: int, rows: np.ndarray) -> None:
        """Fill `rows` from what was stored, from its row `first` on."""
        if isinstance(stored, np.ndarray):
            rows[:] = stored[first : first + len(rows)]
            return
        with self._lock:
            self._files[0].seek(stored + first * rows[:1].nbytes)
            self._files[0].readinto(rows.data.cast("B"))


def _discard(files: list[BufferedRandom]) -> None:
    for file in files:
        with contextlib.suppress(OSError):  # On a full disk, closing fails to flush bytes that nobody wants.
            file.close()


class Spool:
    """An array, time first, that grows at its end and is read by spans."""

    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._starts = [0]
        self._chunks: list[np.ndarray | int] = []
        self._empty = np.empty(0)

    def __len__(self) -> int:
        return self._starts[-1]

    def __reduce__(self) -> tuple[Callable[[np.ndarray], Spool], tuple[np.ndarray]]:
        return Spool.holding, (self.read(0, len(self)),)

    @staticmethod
    def holding(rows: np.ndarray) -> Spool:
        spool = Spool(Workspace())
        spool.append(rows)
        return spool

    @staticmethod
    def of(rows_in: Callable[[Span], np.ndarray], blocks: Sequence[Span], work: Workspace, stage: str = "") -> Spool:
        spool = Spool(work)
        for rows in work.map(rows_in, blocks, stage):
            spool.append(rows)
        return spool

    def append(self, rows: np.ndarray) -> None:
        self._empty = np.empty((0, *rows.shape[1:]), rows.dtype)
        self._chunks.append(self._work.store(rows))
        self._starts.append(len(self) + len(rows))

    def read(self, start: int, stop: int) -> np.ndarray:
        """Rows `start` to `stop`. Past either end, the end row is repeated."""
        return edge_padded(self._read, len(self), start, stop)

    def _read(self, start: int, stop: int) -> np.ndarray:
        rows = np.empty((stop - start, *self._empty.shape[1:]), self._empty.dtype)
        chunk, at = bisect.bisect_right(self._starts, start) - 1, start
        while at < stop:
            end = min(stop, self._starts[chunk + 1])
            self._work.fetch(self._chunks[chunk], at - self._starts[chunk], rows[at - start : end - start])
            chunk, at = chunk + 1, end
        return rows
