"""Making a result appear whole or not at all, whoever else writes to its folder or holds a file in it open."""

import contextlib
import hashlib
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import filelock

from pad_cli.errors import OutputError

NEW_RECORD, OLD_RECORD = "new.json", "old.json"
_LOCK = "lock"
# Another run may remove the folder just as this one enters it, but not time after time.
_ATTEMPTS = 100


def same_file_key(path: Path | str) -> str:
    """Names that some file systems cannot tell apart count as one."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def staging_folder(target: Path) -> Path:
    """Its name is short whatever the target's is, for Windows takes paths of only 260 characters."""
    name = same_file_key(target.name).encode(errors="surrogatepass")
    return target.with_name(f".{hashlib.sha256(name).hexdigest()[:10]}.part")


@contextlib.contextmanager
def staged(target: Path, wait: bool = True) -> Iterator[Path]:
    """A hidden folder beside `target`, for this process alone, and removed afterwards.

    Its name is fixed, so whatever a killed run left in it goes when the next run does the same job.
    """
    folder = staging_folder(target)
    lock = filelock.FileLock(folder / _LOCK, timeout=-1 if wait else 0)
    folder.parent.mkdir(parents=True, exist_ok=True)
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
            lock.acquire()
            break
        except FileNotFoundError, FileExistsError, PermissionError:  # Windows says the last while it removes one.
            if not attempts_left:
                raise
    try:
        yield folder
    finally:
        for path in folder.glob("*"):
            with contextlib.suppress(OSError):
                if path.name != _LOCK:
                    path.unlink()
        with contextlib.suppress(OSError):  # On Windows, releasing it is what removes it.
            (folder / _LOCK).unlink()
        lock.release()
        with contextlib.suppress(OSError):
            folder.rmdir()


@contextlib.contextmanager
def whole_file(target: Path) -> Iterator[Path]:
    """A path to write, which becomes `target` if nothing goes wrong."""
    with staged(target) as folder:
        yield folder / "file"
        _move(folder / "file", target, target)


def publish(folder: Path, record: Path, outputs: Mapping[Path, Path], removed: Iterable[Path]) -> None:
    """Move staged files to their targets, with `NEW_RECORD` last. If any step fails, all are undone.

    What is in the way is first moved into the folder, the old record before the rest. On Windows, that is the step
    that fails for a file that another program holds open.
    """
    leaving = [path for path in dict.fromkeys([*outputs.values(), *removed]) if os.path.lexists(path)]
    for path in (path for path in (record, *leaving) if path.is_dir()):
        raise OutputError(f"{path} is a folder; move it, or give another -o")
    moves = [(record, folder / OLD_RECORD)] * os.path.lexists(record)
    moves += [(path, folder / f"old.{index}") for index, path in enumerate(leaving)]
    moves += [*outputs.items(), (folder / NEW_RECORD, record)]
    begun = 0
    try:
        for begun, (source, target) in enumerate(moves, 1):  # noqa: B007
            _move(source, target, source if target.parent == folder else target)
    except BaseException:
        for source, target in reversed(moves[:begun]):
            with contextlib.suppress(OSError):
                if not os.path.lexists(source):
                    os.replace(target, source)
        raise


def _move(source: Path, target: Path, named: Path) -> None:
    try:
        os.replace(source, target)
    except PermissionError:
        raise OutputError(f"{named} is open in another program, or locked; close it, and run again") from None
    except OSError as error:
        raise OutputError(f"cannot write {named}: {error.strerror}; try a shorter name, or another -o") from None
