"""From what the user named to a list of audio files, and where each one's outputs go."""

import contextlib
import logging
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pad_cli.errors import InputError, SettingsError
from pad_cli.io.ownership import is_own, record_of_sound
from pad_cli.io.staging import same_file_key

STANDARD_INPUT = "-"
# Of files that differ only in this ending, the first in this order gives its outputs the plain name.
_RECORDINGS = (
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au", ".snd", ".sph"),
    *(".nist", ".voc", ".sf", ".htk", ".wv", ".ape", ".tta", ".ogg", ".oga", ".opus", ".spx", ".mp3", ".mp2"),
    *(".m4a", ".m4b", ".aac", ".wma", ".amr", ".awb", ".3ga", ".ac3", ".mka", ".weba", ".dss"),
    *(".mp4", ".m4v", ".mov", ".qt", ".webm", ".mkv", ".3gp", ".3gpp", ".3g2", ".avi", ".wmv", ".asf"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".flv", ".ogv", ".mxf"),
)
# Nobody expects these to be read. Any other file that is passed over gets a line.
_NOT_SOUND = (
    *(".txt", ".md", ".csv", ".tsv", ".json", ".yaml", ".yml", ".xml", ".html", ".log", ".ini", ".db", ".gz"),
    *(".textgrid", ".eaf", ".lab", ".phn", ".wrd", ".cha", ".srt", ".vtt", ".py", ".m", ".r", ".sh", ".praat"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".heic", ".pdf", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx"),
    *(".rtf", ".npz", ".npy", ".mat"),
)
_NAMES_SHOWN = 5

log = logging.getLogger(__name__)


class Input(NamedTuple):
    """`place` is the folder of its outputs, relative to the output folder. One with a `problem` cannot be run.

    `group` is the place of the folder that it was found in.
    """

    name: str
    path: Path
    place: Path
    stem: str
    problem: str | None = None
    group: Path = Path()


@contextlib.contextmanager
def found_inputs(names: Sequence[str | os.PathLike[str]], command: str, out: Path) -> Iterator[list[Input]]:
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
                entries = list(
                    _search(
                        Path(name), Path(Path(os.path.abspath(name)).name if len(folders) > 1 else ""), command, out
                    )
                )
            elif name == STANDARD_INPUT or (os.path.exists(name) and not os.path.isfile(name)):
                entries = [_spooled(name, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pad-"))))]
            else:
                entries = [Input(name, Path(name), Path(), Path(name).stem or "input")]
            for entry in entries:
                found.setdefault(os.path.abspath(entry.path), entry)
        yield _told_apart(list(found.values()))


def _told_apart(inputs: list[Input]) -> list[Input]:
    """Meeting software saves talk.m4a beside talk.mp4. All but one of such twins keep their ending in the outputs."""

    def rank(entry: Input) -> int:
        suffix = entry.path.suffix.lower()
        return _RECORDINGS.index(suffix) if suffix in _RECORDINGS else len(_RECORDINGS)

    first: dict[str, Input] = {}
    for entry in sorted(inputs, key=rank):
        first.setdefault(same_file_key(entry.path.with_name(entry.stem)) if entry.stem else entry.name, entry)
    plain = set(first.values())
    return [entry if entry in plain else entry._replace(stem=entry.path.name) for entry in inputs]


def _search(root: Path, place: Path, command: str, out: Path) -> Iterator[Input]:
    unreadable: list[OSError] = []
    paths = list(_files_under(root, unreadable))
    named = [path for path in paths if path.suffix.lower() in _RECORDINGS and not path.name.startswith(".")]
    names = {path.name for path in named}
    made = {path: record for path in named if (record := record_of_sound(path))}

    def is_result(path: Path) -> bool:
        """A sound that pad made is a fair input, unless it would count twice or only lies in the output folder."""
        if path not in made:
            return is_own(path)
        only_in_out = path.resolve().is_relative_to(out.resolve()) and not root.resolve().is_relative_to(out.resolve())
        return made[path]["command"] == command or (made[path].get("input") or {}).get("name") in names or only_in_out

    chosen = dict.fromkeys(path for path in named if not is_result(path))
    passed_over: defaultdict[str | None, list[Path]] = defaultdict(list)
    for path in (path for path in paths if path not in chosen):
        passed_over[_why_passed_over(path)].append(path)
    for why, left_out in passed_over.items():
        if why:
            log.warning(f"{root}: passed over {_listed(left_out, root)}: {why}")
    if own := [path for path in chosen if path in made]:
        log.warning(f"{root}: {len(own)} of its {len(chosen)} recordings were made by pad: {_listed(own, root)}")

    for path in chosen:
        special = "not a regular file" if path.exists() and not path.is_file() else None
        yield Input(str(path), path, place / path.parent.relative_to(root), path.stem, special, place)
    for error in unreadable:
        yield Input(error.filename, Path(error.filename), place, "", f"cannot be read: {error.strerror}")
    if not chosen and not unreadable:
        yield Input(str(root), root, place, "", "the folder has no audio files")


def _files_under(root: Path, unreadable: list[OSError]) -> Iterator[Path]:
    seen = set()
    for parent, folders, files in os.walk(root, onerror=unreadable.append, followlinks=True):
        seen.add(os.path.realpath(parent))  # A link may lead back to where it started.
        visible = (name for name in folders if not name.startswith("."))
        folders[:] = sorted(name for name in visible if os.path.realpath(os.path.join(parent, name)) not in seen)
        yield from (Path(parent, name) for name in sorted(files))


def _listed(paths: Sequence[Path], root: Path) -> str:
    more = f" and {len(paths) - _NAMES_SHOWN} more" * (len(paths) > _NAMES_SHOWN)
    return ", ".join(str(path.relative_to(root)) for path in paths[:_NAMES_SHOWN]) + more


def _why_passed_over(path: Path) -> str | None:
    """None where a user would guess it."""
    suffix = path.suffix.lower()
    if suffix == ".icloud":
        return "not downloaded from iCloud yet"
    if path.name.startswith("."):  # A Mac leaves a ._ file beside each real one on other disks.
        return "hidden; name a file to read it" if suffix in _RECORDINGS and not path.name.startswith("._") else None
    if suffix in _RECORDINGS:
        return "written by pad; name a file to read it"
    expected = suffix in _NOT_SOUND or path.name.upper() in ("README", "LICENSE", "LICENCE")
    return None if expected else "not named as audio or video; name a file to try it"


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
