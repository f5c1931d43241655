"""Writing float WAVs that are the same bytes every time."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile

MOST_WAV_CHANNELS = 1024  # libsndfile's limit.
# libsndfile would write a plain WAV past 4 GiB without complaint, and wrongly.
LARGEST_WAV_BYTES = (1 << 32) - (1 << 16)
_SFC_SET_ADD_PEAK_CHUNK = 0x1050


class _Writer(soundfile.SoundFile):
    def flush(self) -> None:
        """soundfile would wait for the disk on closing. The rename that follows is what makes a file appear whole."""


@contextlib.contextmanager
def wav_writer(path: Path, rate: float, frames: int, channels: int) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that appends (frames, channels)."""
    kind = "RF64" if 4 * frames * channels > LARGEST_WAV_BYTES else "WAV"
    with path.open("wb", buffering=0) as file:
        try:
            with _Writer(os.dup(file.fileno()), "w", round(rate), channels, "FLOAT", format=kind) as sound:
                if kind == "WAV":  # Its PEAK chunk holds the time of writing. soundfile has no option for this.
                    soundfile._snd.sf_command(sound._file, _SFC_SET_ADD_PEAK_CHUNK, soundfile._ffi.NULL, 0)
                yield lambda block: sound.write(np.ascontiguousarray(block, np.float32))
        except (soundfile.LibsndfileError, AssertionError):
            # libsndfile keeps the cause to itself. Writing again raises it.
            file.write(bytes(1 << 16))
            file.write(bytes(1 << 16))
            raise OSError(errno.EIO, os.strerror(errno.EIO)) from None


def write_wav(path: Path, samples: np.ndarray, rate: float) -> None:
    with wav_writer(path, rate, len(samples), samples.size // len(samples)) as write:
        write(samples)
