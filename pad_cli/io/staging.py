"""Making a result appear whole or not at all, whoever else writes to its folder or holds a file in it open."""

import contextlib
import hashlib
import logging
import os
import secrets
import shutil
import time
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from pad_cli.errors import OutputError
from pad_cli.io.locking import FolderLock

NEW_RECORD, OLD_RECORD = "new.json", "old.json"
# Longer than most jobs take, and than a killed run's lease lasts, yet a suspended run does not hold up a night's batch.
_WAIT_S = 300.0
# Too short for a person to notice, and long enough not to load a file server.
_POLL_S = 0.1

log = logging.getLogger(__name__)


def same_file_key(path: Path | str) -> str:
    """Names that some file systems cannot tell apart count as one."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def staging_folder(target: Path) -> Path:
    """Its name is short whatever the target's is, for Windows takes paths of only 260 characters."""
    name = same_file_key(target.name).encode(errors="surrogatepass")
    return target.with_name(f".{hashlib.sha256(name).hexdigest()[:10]}.part")


@contextlib.contextmanager
def staged(target: Path, wait: bool = True) -> Iterator[Path]:
    """A folder for this run alone, in the staging folder of `target`. Both are removed afterwards.

    The staging folder's name is fixed, so whatever a killed run left in it goes when the next run does the same job.
    The lock only makes runs take turns, and may fail to: a lease expires, and some clusters lock within one machine.
    What keeps results whole is that a run first takes away the folder of any other. Each step that changes a result is
    a move into or out of that folder, so the other run can take no further step.
    """
    shared = staging_folder(target)
    shared.parent.mkdir(parents=True, exist_ok=True)
    own, lock = shared / secrets.token_hex(4), FolderLock(shared)
    with contextlib.ExitStack() as leaving:
        if not lock.acquire():
            if not wait:
                raise BlockingIOError(f"another run is writing {target}")
            _wait_for(lock, target)
        leaving.callback(lock.release)
        own.mkdir()
        leaving.callback(shutil.rmtree, own, ignore_errors=True)
        leaving.callback(_discard, [shared / NEW_RECORD, shared / OLD_RECORD], own)
        _discard([p for p in shared.iterdir() if p.name not in (own.name, lock.name, NEW_RECORD, OLD_RECORD)], own)
        try:
            yield own
        except Exception as error:
            if own.exists():
                raise
            raise OutputError(
                f"another run took over {target}, or its unfinished files were removed; run again"
            ) from error


def _wait_for(lock: FolderLock, target: Path) -> None:
    log.info(f"waiting up to {_WAIT_S / 60:g} minutes for another run that is writing {target}")
    deadline_s = time.monotonic() + _WAIT_S
    while not lock.acquire():
        if time.monotonic() >= deadline_s:
            raise OutputError(
                f"another run is still writing {target}, and may be suspended; let it finish or end it, and run again"
            )
        time.sleep(_POLL_S)


def _discard(paths: Iterable[Path], own: Path) -> None:
    """By way of this run's folder, so that each goes in one step, and none goes once another run has taken over."""
    for path in paths:
        with contextlib.suppress(OSError):
            gone = path.rename(own / f"gone.{path.name}")
            shutil.rmtree(gone) if gone.is_dir() else gone.unlink()


@contextlib.contextmanager
def whole_file(target: Path) -> Iterator[Path]:
    """A path to write, which becomes `target` if nothing goes wrong."""
    with staged(target) as folder:
        yield folder / "file"
        _move(folder / "file", target, target)


def publish(
    folder: Path, record: Path, outputs: Mapping[Path, Path], removed: Iterable[Path], kept: Mapping[Path, Path]
) -> None:
    """Move staged files to their targets, with `NEW_RECORD` last. If any step fails, all are undone.

    What is in the way is first moved into the folder, the old record before the rest. On Windows, that is the step
    that fails for a file that another program holds open.

    Files that are `kept` go straight to their new names, so that no crash can lose them.
    """
    leaving = [path for path in dict.fromkeys([*outputs.values(), *removed]) if os.path.lexists(path)]
    for path in (path for path in (record, *leaving) if path.is_dir()):
        raise OutputError(f"{path} is a folder; move it, or give another -o")
    # If this run is killed, these copies tell the next which files are pad's own. Without them it needs --force.
    for source, name in (folder / NEW_RECORD, NEW_RECORD), (record, OLD_RECORD):
        with contextlib.suppress(OSError):
            shutil.copyfile(source, folder / "copy")
            os.replace(folder / "copy", folder.parent / name)
    moves = [(record, folder / OLD_RECORD)] * os.path.lexists(record)
    moves += [(path, folder / f"old.{index}") for index, path in enumerate(leaving)]
    moves = [(path, kept.get(path, target)) for path, target in moves]
    moves += [*outputs.items(), (folder / NEW_RECORD, record)]
    begun = 0
    try:
        for begun, (source, target) in enumerate(moves, 1):  # noqa: B007
            _move(source, target, target if source.parent == folder else source)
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
