"""Writing float WAVs that are the same bytes every time.

libsndfile would stamp them with the time of writing, and would not say why a write failed.
"""

import contextlib
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from pad_cli.errors import OutputError

_MOST_CHANNELS = 1024  # libsndfile reads no more.
_FULL_SCALE = 1.00001  # A sound that touched full scale may pass it by a rounding error.
LARGEST_WAV_BYTES = (1 << 32) - (1 << 16)
_IEEE_FLOAT, _SAMPLE_BYTES = 3, 4
_SEE_DS64 = 0xFFFFFFFF


@contextlib.contextmanager
def wav_writer(path: Path, rate: float, frames: int, channels: int) -> Iterator[Callable[[np.ndarray], object]]:
    """A function that appends (frames, channels), until there are `frames`."""
    check_wav_channels(channels)
    with path.open("wb") as file:
        file.write(_header(round(rate), frames, channels))
        yield lambda block: file.write(np.ascontiguousarray(block, "<f4").data)


def write_wav_blocks(path: Path, blocks: Iterable[np.ndarray], rate: float, frames: int, channels: int) -> float:
    """It returns their peak, which is not finite if any sample is not."""
    peaks = []
    with wav_writer(path, rate, frames, channels) as write:
        for block in blocks:
            peaks += [block.max(), -block.min()]
            write(block)
    return float(np.max(peaks, initial=0))


def check_wav_channels(count: int) -> None:
    if count > _MOST_CHANNELS:
        raise OutputError(f"its bands times channels are more than a WAV's {_MOST_CHANNELS}; give --write npz")


def clipping_warnings(peak: float) -> list[str]:
    text = f"it peaks at {peak:.3g} times full scale. The float WAV holds that, but players will clip it"
    return [text] if peak > _FULL_SCALE else []


def _header(rate: int, frames: int, channels: int) -> bytes:
    """A WAV's or, for more than its sizes can count, an RF64's (EBU Tech 3306)."""
    frame_bytes = _SAMPLE_BYTES * channels
    size, bytes_a_second = frames * frame_bytes, min(rate * frame_bytes, _SEE_DS64)
    layout = struct.pack("<HHIIHHH", _IEEE_FLOAT, channels, rate, bytes_a_second, frame_bytes, 8 * _SAMPLE_BYTES, 0)
    chunks = _chunk(b"fmt ", layout) + _chunk(b"fact", struct.pack("<I", min(frames, _SEE_DS64))) + b"data"
    rest = len(b"WAVE" + chunks) + 4 + size
    if size <= LARGEST_WAV_BYTES:
        return b"RIFF" + struct.pack("<I", rest) + b"WAVE" + chunks + struct.pack("<I", size)
    sizes = struct.Struct("<QQQI")
    ds64, unknown = _chunk(b"ds64", sizes.pack(rest + 8 + sizes.size, size, frames, 0)), struct.pack("<I", _SEE_DS64)
    return b"RF64" + unknown + b"WAVE" + ds64 + chunks + unknown


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + struct.pack("<I", len(content)) + content
