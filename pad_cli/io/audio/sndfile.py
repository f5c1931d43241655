"""Reading with libsndfile, which can read uncompressed samples where they lie."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from io import FileIO, RawIOBase
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from pad_cli.errors import InputError
from pad_cli.io.audio.headers import Header, Repair
from pad_cli.io.audio.source import BLOCK_VALUES, CHANGED, Source
from pad_cli.numerics.workspace import spans

_UNCOMPRESSED = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")
# These hold PCM, but pack it in blocks.
_PACKED_FORMATS = ("SDS", "PAF")


def open_source(path: Path, file: FileIO, header: Header, stack: contextlib.ExitStack) -> Source | None:
    """None if it is not for libsndfile. The file stays open as long as `stack` does."""
    # By name, because on Windows libsndfile would leak a descriptor. As bytes, because a name need not be UTF-8.
    name = str(path) if sys.platform == "win32" else os.fsencode(path)
    try:
        sound = soundfile.SoundFile(_Repaired(file, header.repair) if header.repair else name)
    except soundfile.LibsndfileError, TypeError:  # soundfile wants to be told the format of any file named .raw.
        return None
    lock = threading.Lock()

    @stack.callback
    def close() -> None:
        with lock:  # After Ctrl-C, a thread may still be reading.
            sound.close()

    # RAW is libsndfile's guess from the name alone, and it guesses the length of MPEG audio.
    if sound.format == "RAW" or sound.subtype.startswith("MPEG"):
        return None
    dtype = "float64" if sound.subtype in ("DOUBLE", "PCM_32") else "float32"
    is_16_bit = sound.subtype == "PCM_16"  # numpy converts these several times faster, and outside the lock.

    def read(start: int, stop: int) -> np.ndarray:
        block = np.empty((0, 0))
        with lock, contextlib.suppress(soundfile.LibsndfileError):
            sound.seek(start)
            block = sound.read(stop - start, "int16" if is_16_bit else dtype, always_2d=True)
        if len(block) < stop - start:
            raise InputError(CHANGED)
        return block * np.float32(2**-15) if is_16_bit else block

    def blocks() -> Iterator[np.ndarray]:
        try:
            for start, stop in spans(sound.frames, BLOCK_VALUES // sound.channels):
                yield sound.read(stop - start, dtype, always_2d=True)
        except soundfile.LibsndfileError as error:
            raise InputError(f"the file is damaged ({error.error_string})") from None

    in_place = sound.subtype.startswith(_UNCOMPRESSED) and sound.format not in _PACKED_FORMATS
    return Source(sound.samplerate, sound.channels, sound.frames, blocks(), read if in_place else None, [])


class _Repaired(RawIOBase):
    """A file as it would be with the right sizes in its header. The file itself is never changed."""

    def __init__(self, file: FileIO, repair: Repair) -> None:
        self._file, self._repair = file, repair
        file.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(self._repair.end + offset) if whence == os.SEEK_END else self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        start = self._file.tell()
        view = memoryview(buffer)[: max(self._repair.end - start, 0)]
        count = self._file.readinto(view) or 0
        for position, content in self._repair.fields.items():
            for index in range(max(position, start), min(position + len(content), start + count)):
                view[index - start] = content[index - position]
        return count
