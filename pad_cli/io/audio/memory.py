"""Recordings that are held in memory, from an array or from a file."""

from pathlib import Path

import numpy as np

from pad_cli.errors import InputError
from pad_cli.io.audio.recording import open_recording
from pad_cli.io.audio.source import check_track
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Workspace
from pad_cli.options.settings import MOST_CHANNELS, Settings
from pad_cli.sound.selection import Recording, check_layout, excerpt_span, noise_settings, select, with_noise


def of_array(samples: object, sample_rate: float | None, settings: Settings) -> Recording:
    try:
        array, rate = np.asarray(samples), float(sample_rate)  # type: ignore[arg-type]
    except TypeError, ValueError:
        raise InputError("give an array of samples, and the sample rate as a number; or the path of a file") from None
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"samples must be real numbers, as (time,) or (time, channel), not {array.dtype} {array.shape}"
        )
    if array.ndim == 2 and len(array) <= MOST_CHANNELS < array.shape[1]:
        raise InputError(f"samples must be (time, channel), but these are {array.shape}; transpose them")
    array = array.astype(np.float32 if array.dtype == np.float32 else np.float64, copy=False).reshape(len(array), -1)
    check_track(settings.track)
    check_layout(array.shape[1], rate, settings)
    first, last = excerpt_span(len(array), rate, settings)
    channels = [Signal.holding(channel, rate) for channel in array[first:last].T]
    recording = select(Recording(channels, first, file_frames=len(array)), settings)
    return with_noise(recording, lambda: _noise(array, rate, settings), settings) if settings.noise_from else recording


def _noise(array: np.ndarray, rate: float, settings: Settings) -> Recording:
    if not isinstance(settings.noise_from, str):
        return of_array(array, rate, noise_settings(settings))
    return of_file(Path(settings.noise_from), noise_settings(settings))


def of_file(path: Path, settings: Settings) -> Recording:
    with open_recording(path, settings, Workspace()) as found:
        return found.in_memory()
