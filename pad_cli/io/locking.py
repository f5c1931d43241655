"""A lock on a folder, which a killed run does not keep, on file systems with locks of their own and without."""

import contextlib
import os
import socket
import threading
import time
from pathlib import Path

import filelock

_LOCK, _LEASE = "lock", "lease"
# Another run may remove the folder just as this one enters it, but not time after time.
_ATTEMPTS = 100
# NFS may show a file's old time for 60 s, so a lease must stand still for longer before it counts as abandoned.
_EXPIRY_S = 90.0
# Well within the 30 s that this leaves.
_RENEWAL_S = 10.0


class FolderLock:
    """The system's lock where there is one, and otherwise a lease. The folder comes and goes with it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock: filelock.BaseFileLock | _Lease = filelock.FileLock(folder / _LOCK, fallback_to_soft=False)

    @property
    def name(self) -> str:
        """That of its file in the folder."""
        return _LEASE if isinstance(self._lock, _Lease) else _LOCK

    def acquire(self) -> bool:
        """False at once if another run has it."""
        for _ in range(_ATTEMPTS - 1):
            # Windows says the last while it removes a folder.
            with contextlib.suppress(FileNotFoundError, FileExistsError, PermissionError):
                return self._attempt()
        return self._attempt()

    def _attempt(self) -> bool:
        with contextlib.suppress(FileExistsError):
            self._folder.mkdir()
        if not isinstance(self._lock, _Lease):
            try:
                self._lock.acquire(blocking=False)
                return True
            except filelock.Timeout:
                return False
            except FileNotFoundError, FileExistsError, PermissionError:
                raise
            except OSError:  # "No locks" has many numbers. Any other fault, such as a full disk, stops the lease too.
                self._lock = _Lease(self._folder / _LEASE)
        return self._lock.acquire()

    def release(self) -> None:
        with contextlib.suppress(OSError):  # On Windows, releasing it is what removes it.
            (self._folder / _LOCK).unlink()
        self._lock.release()
        with contextlib.suppress(OSError):
            self._folder.rmdir()


class _Lease:
    """A file that one run creates and keeps touching. A run that is killed or suspended loses it.

    filelock's soft locks will not do: they outlive a killed run on a file system that cannot swap two names.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._released = threading.Event()
        self._touched_ns: int | None = None
        self._unchanged_since_s = 0.0

    def acquire(self) -> bool:
        if self._has_expired():
            self._path.unlink()
        try:
            self._path.touch(exist_ok=False)
        except FileExistsError:
            return False
        try:
            self._path.write_bytes(_holder(os.getpid()))
        except BaseException:
            self._path.unlink()
            raise
        threading.Thread(target=self._renew, daemon=True).start()
        return True

    def release(self) -> None:
        self._released.set()
        end_lease(self._path.parent, os.getpid())

    def _has_expired(self) -> bool:
        """By this machine's clock alone, for those of a cluster may disagree."""
        try:
            touched_ns = self._path.stat().st_mtime_ns
        except FileNotFoundError:
            return False
        if touched_ns != self._touched_ns:
            self._touched_ns, self._unchanged_since_s = touched_ns, time.monotonic()
        return time.monotonic() - self._unchanged_since_s >= _EXPIRY_S

    def _renew(self) -> None:
        while not self._released.wait(_RENEWAL_S):
            with contextlib.suppress(OSError):
                os.utime(self._path)


def end_lease(folder: Path, pid: int) -> None:
    """If that process of this machine has a lease on the folder, spare the next run the wait for it to expire."""
    with contextlib.suppress(OSError):
        if (folder / _LEASE).read_bytes() == _holder(pid):
            (folder / _LEASE).unlink()


def _holder(pid: int) -> bytes:
    return os.fsencode(f"{socket.gethostname()} {pid}")
