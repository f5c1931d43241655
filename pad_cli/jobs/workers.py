"""Running jobs in this process, in a pool of processes, or on a Dask cluster. Each yields (index, outcome)."""

import contextlib
import ctypes
import logging
import logging.handlers
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

from pad_cli.errors import PadError, SettingsError
from pad_cli.io.locking import end_lease
from pad_cli.io.staging import NEW_RECORD, staged, staging_folder
from pad_cli.jobs.running import run_job
from pad_cli.numerics.workspace import available_cores
from pad_cli.tasks.job import Job, Outcome

Outcomes = Generator[tuple[int, Outcome]]
_DIED = "its worker died, perhaps for want of memory; run again with fewer --jobs"
_CONNECT_S = 15
# On Windows, Ctrl-C does not end a wait for several pipes at once.
_WAKE_S = 0.2


def in_process(jobs: Sequence[Job], progress: Callable[[Job, str, float], None]) -> Outcomes:
    for index, job in enumerate(jobs):
        yield index, run_job(job, available_cores(), partial(progress, job))


def in_pool(jobs: Sequence[Job], size: int) -> Outcomes:
    """Each worker has one job at a time, so its death costs that job alone. A process pool would lose them all."""
    context, threads = multiprocessing.get_context("spawn"), max(available_cores() // size, 1)
    waiting = deque(enumerate(jobs))
    busy: dict[Any, tuple[Any, int]] = {}

    def assign(connection: Any = None, process: Any = None) -> None:
        if connection is None:
            connection, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, threads), daemon=True)
            _start_deaf(process)
            theirs.close()
        index, job = waiting.popleft()
        busy[connection] = process, index
        with contextlib.suppress(OSError):  # A worker that is dead already shows as such when it is read.
            connection.send(job)

    def retire(connection: Any) -> None:
        process, index = busy.pop(connection)
        process.kill()
        process.join()
        connection.close()
        end_lease(staging_folder(jobs[index].record_path), process.pid)
        _clear_staging(jobs[index])

    try:
        while waiting or busy:
            while waiting and len(busy) < size:
                assign()
            ready: list[Any] = wait(list(busy), _WAKE_S)
            for connection in ready:
                process, index = busy[connection]
                try:
                    message = connection.recv()
                except EOFError, OSError:
                    retire(connection)
                    yield index, Outcome.failure(jobs[index], _DIED)
                    continue
                if isinstance(message, logging.LogRecord):
                    logging.getLogger(message.name).handle(message)
                    continue
                assign(connection, process) if waiting else retire(connection)
                yield index, message
    finally:
        for connection in list(busy):
            retire(connection)


def _start_deaf(process: Any) -> None:
    """Ctrl-C reaches the whole process group, and only the parent should act on it. Ignoring it is inherited."""
    if threading.current_thread() is not threading.main_thread():
        return process.start()
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        if sys.platform == "win32":  # There it is this switch that is inherited.
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
        process.start()
    finally:
        if sys.platform == "win32":
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
        signal.signal(signal.SIGINT, handler)


def _clear_staging(job: Job) -> None:
    folder = staging_folder(job.record_path)
    # With its record written, the worker was moving files into place, and the next run needs that record to resume.
    if folder.exists() and not (folder / NEW_RECORD).exists():
        with contextlib.suppress(OSError), staged(job.record_path, wait=False):
            pass


class _Forward(logging.handlers.QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        self.queue.send(record)  # type: ignore[attr-defined]


def _serve(connection: Connection, threads: int) -> None:
    log = logging.getLogger("pad_cli")
    log.setLevel(logging.INFO)
    log.addHandler(_Forward(connection))  # type: ignore[arg-type]
    with contextlib.suppress(EOFError, OSError):  # The parent has gone.
        while True:
            connection.send(run_job(connection.recv(), threads))


def on_cluster(jobs: Sequence[Job], address: str) -> Outcomes:
    """Workers must see the inputs and the output folder at the same paths, and have pad installed."""
    try:
        import distributed
    except ImportError:
        raise SettingsError(
            "scheduler needs Dask; install pad with its cluster extra: pip install '.[cluster]'"
        ) from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise PadError(f"no Dask scheduler answers at {address} ({error}); start one with: dask scheduler") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=4 * _CONNECT_S)
        except TimeoutError:
            raise PadError(f"the scheduler has no workers; start one with: dask worker {address}") from None
        # A partial, because Dask would take a bare dataclass apart in search of tasks.
        futures = {
            client.submit(partial(_run_remote, job.with_whole_paths()), pure=False): i for i, job in enumerate(jobs)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            job = jobs[futures[future]]
            try:
                outcome = replace(future.result(), record_path=job.record_path)
            except distributed.KilledWorker:
                _clear_staging(job)
                outcome = Outcome.failure(job, _DIED)
            except Exception as error:
                outcome = Outcome.failure(job, f"the cluster could not run it: {type(error).__name__}: {error}")
            yield futures[future], outcome


def _run_remote(job: Job) -> Outcome:
    if job.source and not os.path.exists(job.source):
        return Outcome.failure(job, f"the worker finds no {job.source}; it must see the same files at the same paths")
    return run_job(job)
