"""From what the user named to a list of audio files, and where each one's outputs go."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pad_cli.errors import InputError, SettingsError
from pad_cli.io.staging import staging_folder
from pad_cli.io.tracks import owner_of

STANDARD_INPUT = "-"
# What libsndfile reads, and common audio that it does not: those are reported, not passed over in silence.
_AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au", ".snd", ".sph"),
    *(".nist", ".ogg", ".oga", ".opus", ".mp3", ".mp2", ".voc", ".sf", ".htk", ".m4a", ".aac", ".wma", ".amr"),
)


class Input(NamedTuple):
    """`place` is the folder of its outputs, relative to the output folder. One with a `problem` cannot be run."""

    name: str
    path: Path
    place: Path
    stem: str
    problem: str | None = None


@contextlib.contextmanager
def found_inputs(names: Sequence[str | os.PathLike[str]]) -> Iterator[list[Input]]:
    """Each file once, in order. A pipe is copied to a file, which lasts as long as the context."""
    given = list(dict.fromkeys(os.fspath(name) for name in names))
    if not given or "" in given:
        raise SettingsError("give an audio file, a folder, or - for standard input")
    folders = [name for name in given if os.path.isdir(name)]
    found: dict[object, Input] = {}
    with contextlib.ExitStack() as stack:
        for name in given:
            if name in folders:
                # Several folders would mix their files, so each then keeps its own name in the output.
                entries = list(_search(Path(name), Path(Path(os.path.abspath(name)).name if len(folders) > 1 else "")))
            elif name == STANDARD_INPUT or (os.path.exists(name) and not os.path.isfile(name)):
                entries = [_spooled(name, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pad-"))))]
            else:
                entries = [Input(name, Path(name), Path(), Path(name).stem or "input")]
            for entry in entries:
                found.setdefault(os.path.abspath(entry.path), entry)
        yield list(found.values())


def _search(root: Path, place: Path) -> Iterator[Input]:
    unreadable: list[OSError] = []
    seen, count = set(), 0
    for parent, folders, files in os.walk(root, onerror=unreadable.append, followlinks=True):
        seen.add(os.path.realpath(parent))  # A link may lead back to where it started.
        visible = (name for name in folders if not name.startswith("."))
        folders[:] = sorted(name for name in visible if os.path.realpath(os.path.join(parent, name)) not in seen)
        for path in (Path(parent, name) for name in sorted(files) if not name.startswith(".")):
            if path.suffix.lower() in _AUDIO_SUFFIXES and not _is_own(path):
                count += 1
                special = "not a regular file" if path.exists() and not path.is_file() else None
                yield Input(str(path), path, place / path.parent.relative_to(root), path.stem, special)
    for error in unreadable:
        yield Input(error.filename, Path(error.filename), place, "", f"cannot be read: {error.strerror}")
    if not count and not unreadable:
        yield Input(str(root), root, place, "", "the folder has no audio files")


def _is_own(path: Path) -> bool:
    record = owner_of(path)
    return record is not None and (record.exists() or staging_folder(record).exists())


def _spooled(name: str, folder: Path) -> Input:
    """libsndfile misreads some formats from a pipe, and pad reads its input twice."""
    piped = name == STANDARD_INPUT
    found = Input("stdin" if piped else name, folder / "piped", Path(), "stdin" if piped else Path(name).stem)
    try:
        with open(sys.__stdin__.fileno() if piped and sys.__stdin__ else name, "rb", closefd=not piped) as stream:
            if stream.isatty() or not (piped or Path(name).is_fifo()):
                raise InputError("it is a terminal or a device, not audio; pipe a file into it")
            with found.path.open("wb") as file:
                shutil.copyfileobj(stream, file, 1 << 20)
    except (OSError, InputError) as error:
        return found._replace(problem=f"cannot be read: {getattr(error, 'strerror', error)}")
    return found
