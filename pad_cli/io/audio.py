"""Reading audio files so that nothing comes out silently short."""

import contextlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from functools import partial
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from pad_cli.errors import InputError
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Spool, Workspace
from pad_cli.selection import Recording, check_layout, excerpt_span, select
from pad_cli.settings import Settings

CHANGED = "the file changed while it was read; run again when it is complete"

_PLAIN_SUBTYPES = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_BLOCK_VALUES = 1 << 20
# Programs that write to a pipe cannot know the length, and put about 2³¹, 2³² or 2⁶³ in the header.
_PLACEHOLDER_SIZE = 0x7F000000
# More bytes than this after the audio, unless they are a tag, are audio that libsndfile did not reach.
_LONGEST_TAIL = 4096
_CONVERT = "convert it first: ffmpeg -i INPUT OUTPUT.flac"


class _Reader(soundfile.SoundFile):
    """soundfile seeks around every read of a seekable file, which fails where the header's length is wrong."""

    def seekable(self) -> bool:
        return False


class _Source(NamedTuple):
    """An open file. It is `plain` if any frame can be read where it lies."""

    sound: _Reader
    file: FileIO
    lock: threading.Lock
    plain: bool

    def read(self, start: int, stop: int) -> np.ndarray:
        block = np.empty((0, 0))
        with self.lock, contextlib.suppress(soundfile.LibsndfileError):
            self.sound.seek(start)
            block = _read(self.sound, stop - start)
        if len(block) < stop - start:
            raise InputError(CHANGED)
        return block


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[_Source]:
    lock = threading.Lock()
    with open_input(path) as file:
        try:
            # libsndfile closes a descriptor that it fails to open, whatever it is told, so it gets its own.
            sound = _Reader(os.dup(file.fileno()))
        except soundfile.LibsndfileError as error:
            if not os.fstat(file.fileno()).st_size:
                raise InputError("the file is empty") from None
            cause = error.error_string.rstrip(".")
            raise InputError(f"not audio that libsndfile reads ({cause}); if it is audio, {_CONVERT}") from None
        try:
            plain = sound.subtype.startswith(_PLAIN_SUBTYPES) and sound.format not in ("FLAC", "SDS", "PAF")
            if plain:
                _refuse_hidden_samples(sound, file)
            yield _Source(sound, file, lock, plain)
        finally:
            with lock:  # After Ctrl-C, a thread may still be reading.
                sound.close()


@contextlib.contextmanager
def open_recording(path: Path, settings: Settings, work: Workspace) -> Iterator[Recording]:
    """The part of a file that the settings select, valid while the context lasts."""
    with _opened(path) as source:
        check_layout(source.sound.channels, source.sound.samplerate, settings)
        # Reading one channel decodes them all, so beyond stereo it pays to pull them apart once.
        direct = source.plain and (source.sound.channels <= 2 or isinstance(settings.channel, int))
        recording = _in_place(source, settings) if direct else _decoded(source, settings, work)
        if _is_cut(source.sound):
            recording.warnings.append("the file is cut short of the length in its header; what is there was used")
        yield select(recording, settings)


@contextlib.contextmanager
def open_frames(path: Path) -> Iterator[tuple[int, int, int, Callable[[int, int], np.ndarray]]]:
    """A whole, uncompressed file's rate, frames and channels, and a function that reads a span of all channels."""
    with _opened(path) as source:
        if not source.plain:
            raise InputError("it is compressed; convert it to WAV first")
        if _is_cut(source.sound) or not source.sound.frames:
            raise InputError("the file is cut short")
        yield source.sound.samplerate, source.sound.frames, source.sound.channels, source.read


def open_input(path: Path) -> FileIO:
    try:
        return path.open("rb", buffering=0)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def _read(sound: _Reader, frames: int) -> np.ndarray:
    try:
        return sound.read(frames, "float64" if sound.subtype in ("DOUBLE", "PCM_32") else "float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"the file is damaged or cut short ({error.error_string}); {_CONVERT}") from None


def _in_place(source: _Source, settings: Settings) -> Recording:
    def fetch(channel: int, start: int, stop: int) -> np.ndarray:
        return np.ascontiguousarray(source.read(start, stop)[:, channel])

    sound = source.sound
    span = excerpt_span(sound.frames, sound.samplerate, settings)
    whole = [Signal(sound.frames, sound.samplerate, partial(fetch, channel)) for channel in range(sound.channels)]
    return Recording([signal.excerpt(*span) for signal in whole], span[0])


def _decoded(source: _Source, settings: Settings, work: Workspace) -> Recording:
    """Decode the excerpt once, in order. Only the decoder's own end says how long a compressed file is."""
    sound, file, _, plain = source
    first, last = excerpt_span(sound.frames if plain else 1 << 62, sound.samplerate, settings)
    position = sound.seek(first) if plain else 0
    spools = [Spool(work) for _ in range(sound.channels)]
    while position < last and len(block := _read(sound, min(_BLOCK_VALUES // sound.channels, last - position))):
        if len(kept := block[max(first - position, 0) :]):
            for spool, samples in zip(spools, kept.T, strict=True):
                spool.append(samples)
        position += len(block)
        if work.progress:
            work.progress("decoding", position / max(min(last, sound.frames), position))
    warnings = []
    if position < last:
        excerpt_span(position, sound.samplerate, settings)
        if _falls_short(sound, file, position):
            warnings.append(f"the file is cut short, at {position / sound.samplerate:g} s; what is there was used")
    return Recording([Signal(len(spool), sound.samplerate, spool.read) for spool in spools], first, warnings)


def _is_cut(sound: _Reader) -> bool:
    """libsndfile corrects a header that promises too much, and says so only in its log."""
    sizes = re.findall(
        r"(?im)^\s*(?:data|ssnd|riff|data size|riff size)\s*: (\d+) \(should be (\d+)\)", sound.extra_info
    )
    placeholder = any(_PLACEHOLDER_SIZE <= int(stated) < 1 << 31 or int(stated) >> 8 == 0xFFFFFF for stated, _ in sizes)
    short = any(int(found) + 8 < int(stated) < 1 << 62 for stated, found in sizes)
    return (short and not placeholder) or "lacks an end-of-stream" in sound.extra_info


def _refuse_hidden_samples(sound: _Reader, file: FileIO) -> None:
    """A WAV past 4 GiB, or one whose recorder died, has more samples than its header counts."""
    size = os.fstat(file.fileno()).st_size
    stray = re.search(r"Unknown chunk marker \(\w+\) at position (\d+)", sound.extra_info)
    hidden = size - int(stray[1]) if stray else 0 if sound.frames else size
    if (hidden > _LONGEST_TAIL and not (stray and _is_tag(file, int(stray[1]), b"ID3"))) or (
        size > 1 << 32 and sound.format in ("WAV", "WAVEX")
    ):
        raise InputError(
            "its header counts fewer samples than it holds; repair it: ffmpeg -ignore_length 1 -i INPUT OUTPUT.flac"
        )


def _falls_short(sound: _Reader, file: FileIO, frames: int) -> bool:
    """Whether a file decoded to its end was cut. One that goes on past what libsndfile decodes is refused."""
    position = file.tell()
    unread = os.fstat(file.fileno()).st_size - position
    if sound.format == "MP3" and not _has_length_frame(file):
        # libsndfile then guesses the length from the first frame's bit rate, and stops there.
        if frames == sound.frames and (frames % 576 or unread > _LONGEST_TAIL):
            raise InputError(f"this MP3 has no length header, so libsndfile would stop early; {_CONVERT}")
        return False
    if sound.format in ("MP3", "OGG") and unread > _LONGEST_TAIL and not _is_tag(file, position):
        raise InputError(f"several streams are joined in it, and libsndfile reads only the first; {_CONVERT}")
    return frames < sound.frames < 1 << 62


def _peek(file: FileIO, position: int, size: int) -> bytes:
    before = file.tell()  # libsndfile shares this position.
    file.seek(position)
    content = file.read(size)
    file.seek(before)
    return content


def _is_tag(file: FileIO, position: int, *others: bytes) -> bool:
    return _peek(file, position, 8).startswith((b"APETAGEX", b"LYRICS", b"TAG", *others))


def _has_length_frame(file: FileIO) -> bool:
    head = _peek(file, 0, 10)
    start = 10 + sum(byte << 7 * (3 - k) for k, byte in enumerate(head[6:])) if head.startswith(b"ID3") else 0
    return re.search(b"Xing|Info", _peek(file, start, 64)) is not None
