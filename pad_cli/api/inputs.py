"""What the functions take as a sound: an array with its sample rate, or a file."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pad_cli.errors import InputError
from pad_cli.frontend.selection import Recording, check_layout, excerpt_span, noise_settings, select, with_noise
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Workspace
from pad_cli.options.settings import (
    MOST_CHANNELS,
    Settings,
)

Sound = ArrayLike | str | os.PathLike[str]


class Given(NamedTuple):
    recording: Recording
    name: str
    has_channel_axis: bool


def given(sound: Sound, sample_rate: float | None, settings: Settings, copy: bool = False) -> Given:
    """With `copy`, the recording stays as it is though the array be changed."""
    if not isinstance(sound, str | os.PathLike):
        recording = of_array(sound, sample_rate, settings, copy)
        return Given(recording, "sound", np.ndim(sound) == 2 and settings.channel is None)
    if sample_rate is not None:
        raise InputError("a file has its own sample rate; leave that out, and give a preset as preset=")
    recording = of_file(Path(sound), settings)
    return Given(recording, os.fspath(sound), len(recording.channels) > 1)


def of_array(samples: ArrayLike, sample_rate: float | None, settings: Settings, copy: bool = False) -> Recording:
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
    array = array.astype(np.float32 if array.dtype == np.float32 else np.float64, copy=copy).reshape(len(array), -1)
    check_layout(array.shape[1], rate, settings)
    first, last = excerpt_span(len(array), rate, settings)
    recording = select(Recording([Signal.holding(channel, rate) for channel in array[first:last].T], first), settings)
    return with_noise(recording, lambda: _noise(array, rate, settings), settings) if settings.noise_from else recording


def _noise(array: np.ndarray, rate: float, settings: Settings) -> Recording:
    if not isinstance(settings.noise_from, str):
        return of_array(array, rate, noise_settings(settings))
    return of_file(Path(settings.noise_from), noise_settings(settings))


def of_file(path: Path, settings: Settings) -> Recording:
    from pad_cli.io.audio import open_recording

    try:
        with open_recording(path, settings, Workspace()) as found:
            return _in_memory(found)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _in_memory(recording: Recording) -> Recording:
    channels = [signal.in_memory() for signal in recording.channels]
    noise, lead = (part and _in_memory(part) for part in (recording.noise, recording.lead))
    return replace(recording, channels=channels, noise=noise, lead=lead)
