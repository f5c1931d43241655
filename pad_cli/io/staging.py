"""Making a result appear whole or not at all, whoever else writes to its folder."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

_LOCK = "lock"


def staging_folder(target: Path) -> Path:
    return target.with_name(f".{target.name}.part")


@contextlib.contextmanager
def staged(target: Path, wait: bool = True) -> Iterator[Path]:
    """A hidden folder beside `target`, for this process alone, and removed afterwards.

    Its name is fixed, so whatever a killed run left in it goes when the next run does the same job.
    """
    folder = staging_folder(target)
    lock = filelock.FileLock(folder / _LOCK, timeout=-1 if wait else 0)
    while not lock.is_locked:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):  # The last holder has just removed the folder.
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
            lock.acquire()
    try:
        yield folder
    finally:
        with contextlib.suppress(OSError):
            for path in sorted(folder.iterdir(), key=lambda path: path.name == _LOCK):
                path.unlink()
        lock.release()
        with contextlib.suppress(OSError):
            folder.rmdir()


@contextlib.contextmanager
def whole_file(target: Path) -> Iterator[Path]:
    """A path to write, which becomes `target` if nothing goes wrong."""
    with staged(target) as folder:
        yield folder / "file"
        os.replace(folder / "file", target)


def publish(folder: Path, record: Path, outputs: Iterable[str], replaced: Iterable[str]) -> None:
    """Move a staged result into place. The old record goes first and the new one comes last."""
    outputs = list(outputs)
    try:
        for name in (record.name, *replaced):
            record.with_name(name).unlink(missing_ok=True)
        for name in (*outputs, record.name):
            os.replace(folder / name, record.with_name(name))
    except BaseException:
        if not record.exists():
            for name in outputs:
                with contextlib.suppress(OSError):
                    record.with_name(name).unlink()
        raise
