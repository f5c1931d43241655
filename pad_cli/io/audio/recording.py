"""From a file to the `Recording` that the settings select."""

import contextlib
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from pad_cli.errors import InputError
from pad_cli.io.audio import headers, sndfile
from pad_cli.io.audio.source import CUT_SHORT, Source, check_track, open_input
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Spool, Workspace
from pad_cli.options.settings import Settings
from pad_cli.sound.selection import Recording, check_layout, excerpt_span, noise_settings, select, with_noise


@contextlib.contextmanager
def _opened(path: Path, track: int | None = None) -> Iterator[Source]:
    with open_input(path) as file, contextlib.ExitStack() as stack:
        header = headers.inspect(file)
        source = None if header.is_stream else sndfile.open_source(path, file, header, stack)
        if source is None:
            from pad_cli.io.audio import ffmpeg  # Slow to import, and a WAV does not need it.

            source = ffmpeg.open_source(path, track, stack)
        else:
            check_track(track)
        source.warnings.extend(header.warnings)
        yield source


@contextlib.contextmanager
def open_recording(path: Path, settings: Settings, work: Workspace) -> Iterator[Recording]:
    """The part of a file that the settings select, valid while the context lasts."""
    with _opened(path, settings.track) as source, contextlib.ExitStack() as stack:
        check_layout(source.channels, source.rate, settings)
        # Reading one channel decodes them all, so beyond stereo it pays to pull them apart once.
        direct = source.read and (source.channels <= 2 or isinstance(settings.channel, int))
        channels, first = _in_place(source, settings) if direct else _decoded(source, settings, work)
        recording = select(
            Recording(channels, first, list(dict.fromkeys(source.warnings)), file_frames=source.frames), settings
        )
        if settings.noise_from:
            other = Path(settings.noise_from) if isinstance(settings.noise_from, str) else path
            opening = open_recording(other, noise_settings(settings), work)
            recording = with_noise(recording, partial(stack.enter_context, opening), settings)
        yield recording


@contextlib.contextmanager
def open_frames(path: Path) -> Iterator[Source]:
    """A whole, uncompressed file, so that any span of it can be read."""
    with _opened(path) as source:
        if not source.read:
            raise InputError("it is compressed; give a WAV")
        if CUT_SHORT in source.warnings or not source.frames:
            raise InputError("the file is cut short")
        yield source


def _in_place(source: Source, settings: Settings) -> tuple[list[Signal], int]:
    def fetch(channel: int, start: int, stop: int) -> np.ndarray:
        assert source.read
        return np.ascontiguousarray(source.read(start, stop)[:, channel])

    first, last = excerpt_span(source.frames, source.rate, settings)
    whole = [Signal(source.frames, source.rate, partial(fetch, channel)) for channel in range(source.channels)]
    return [signal.excerpt(first, last) for signal in whole], first


def _decoded(source: Source, settings: Settings, work: Workspace) -> tuple[list[Signal], int]:
    """Decode the excerpt once, in order."""
    first, last = excerpt_span(sys.maxsize, source.rate, settings)
    spools, position = [Spool(work) for _ in range(source.channels)], 0
    for block in source.blocks:
        if len(kept := block[max(first - position, 0) : min(last - position, len(block))]):
            for spool, samples in zip(spools, kept.T, strict=True):
                spool.append(samples)
        position += len(block)
        if position >= last:
            break
        if work.progress:
            work.progress("decoding", position / max(min(last, source.frames), position, 1))
    excerpt_span(position, source.rate, settings)  # Refuses a start past the end, which is only now known.
    return [Signal(len(spool), source.rate, spool.read) for spool in spools], first
