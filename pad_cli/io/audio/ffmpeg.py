"""Decoding with FFmpeg, through PyAV: compressed audio, and the sound of a video."""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from pad_cli.errors import InputError
from pad_cli.io.audio import headers
from pad_cli.io.audio.source import BLOCK_VALUES, CUT_SHORT, Source, check_track, open_input
from pad_cli.io.audio.timing import Decoded, with_gaps
from pad_cli.numerics.workspace import spans
from pad_cli.options.units import format_seconds

# FFmpeg goes by content, not by name, and some of its formats are lists of other files to open. None of these is.
_FORMATS = (
    *("wav", "w64", "aiff", "caf", "au", "nistsphere", "voc", "ircam", "flac", "wv", "ape", "tta"),
    *("ogg", "mp3", "aac", "loas", "ac3", "eac3", "amr", "amrnb", "amrwb", "dss"),
    *("mov", "matroska", "avi", "asf", "mpeg", "mpegts", "flv", "live_flv", "mxf"),
)
_OPTIONS = {"format_whitelist": ",".join(_FORMATS), "protocol_whitelist": "subfile,file"}
# Formats that store the time of their packets. In others FFmpeg counts packets or bytes, and not always rightly.
_CLOCKED_FORMATS = ("mov", "matroska", "ogg", "asf", "mpeg", "mpegts", "flv", "live_flv", "mxf", "flac", "wv")
# Formats whose stated duration FFmpeg reads. Of others it guesses the duration from the bit rate.
_TIMED_FORMATS = ("mov", "matroska", "flac", "wv", "ape", "tta", "caf")
# A stated duration may count the encoder's delay and a last frame of video.
_DURATION_SLACK_S = 0.25
_LONGEST_BREAK_S = 3600
_OPUS_DELAY = slice(10, 12)  # In its header, by RFC 7845.


def open_source(path: Path, number: int | None, stack: contextlib.ExitStack) -> Source:
    """Sound track `number`, or the main one. The file stays open as long as `stack` does."""
    links = stack.enter_context(contextlib.closing(_links(path)))
    if (container := next(links)) is None:
        with open_input(path) as file:
            if file.read(8).endswith(b"ftyp"):
                raise InputError("its index is missing, as when a recording or a copy is stopped early")
        raise InputError("not audio or video that pad reads, or its header is damaged")
    track, tracks = _track(container, number), container.streams.audio
    named = f"track {tracks.index(track) + 1}"
    warnings = []
    if len(tracks) > 1 and number is None:
        warnings.append(f"it has {len(tracks)} sound tracks; only {named} was used; choose another with --track")
    duration_s = (container.duration or 0) / av.time_base

    def frames() -> Iterator[tuple[float, Decoded]]:
        yield from _timed(path, container, track, warnings)
        for link in links:
            if link is None:
                warnings.append("one of the streams that are joined in it is damaged, and was left out")
            else:
                yield from _timed(path, link, _track(link, number), warnings)

    timed = frames()
    if (first := next(timed, None)) is None:
        raise InputError(
            f"none of {named} can be decoded; choose another with --track"
            if len(tracks) > 1
            else "none of its sound can be decoded; the file is damaged or cut short"
        )
    rate, channels = _layout(first)
    pieces = _pieces(itertools.chain([first], timed), rate, channels, warnings)
    return Source(rate, channels, round(duration_s * rate), _joined(pieces), None, warnings)


def _links(path: Path) -> Generator[Any]:
    """The file, or each link of a chained Ogg, for FFmpeg stops where they differ. None if it cannot be opened."""
    with open_input(path) as file:
        for start, end in headers.links(file):
            try:
                container = av.open(f"subfile,,start,{start},end,{end},,:file:{path}", container_options=_OPTIONS)
            except av.FFmpegError:
                yield None
            else:
                with container:
                    yield container


def _format(container: Any) -> str:
    return container.format.name.partition(",")[0]


def _track(container: Any, number: int | None) -> Any:
    if not (tracks := container.streams.audio):
        raise InputError("not audio, or a video with no sound")
    check_track(number, len(tracks))
    if not (readable := [track for track in tracks if track.codec_context]):
        raise InputError("its sound is in a codec that pad does not read")
    if number is None:
        return max(readable, key=lambda track: bool(track.disposition & av.stream.Disposition.default))
    if not tracks[number - 1].codec_context:
        raise InputError(f"track {number} is in a codec that pad does not read; choose another with --track")
    return tracks[number - 1]


def _timed(path: Path, container: Any, track: Any, warnings: list[str]) -> Iterator[tuple[float, Decoded]]:
    """The track's frames, each after the seconds of silence that keep it in its place."""
    frames = _frames(container, track, _stated_end_s(path, container), warnings)
    timed = with_gaps(frames, float(track.time_base) if _format(container) in _CLOCKED_FORMATS else None)
    for _, first in itertools.islice(timed, 1):
        yield _lead_s(container, track, first), first
    yield from timed


def _stated_end_s(path: Path, container: Any) -> float:
    with open_input(path) as file:
        name = _format(container)
        stated = name in _TIMED_FORMATS or (name == "mp3" and headers.states_its_length(file))
    return (container.duration or 0) / av.time_base if stated else 0.0


def _frames(container: Any, track: Any, stated_end_s: float, warnings: list[str]) -> Iterator[Decoded]:
    reached_s, damaged, follows_damage = 0.0, False, False
    delayed = track.codec_context.name == "opus" and _format(container) == "matroska"
    try:
        for packet in container.demux():  # All tracks, for the stated duration is that of the longest.
            if packet.pts is not None:
                reached_s = max(reached_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is track:
                if delayed:
                    _mend_opus_delay(packet)
                    delayed = False
                try:
                    for frame in packet.decode():
                        frame.sample_rate = track.codec_context.sample_rate  # An MP3's frame has the previous one's.
                        yield Decoded(frame, follows_damage)
                        follows_damage = False
                    damaged = packet.is_corrupt if packet.size else damaged
                except av.FFmpegError:
                    if not bytes(packet).startswith((b"ID3", b"TAG", b"APETAGEX")):
                        damaged = follows_damage = True
    except av.FFmpegError:
        damaged = True
    if damaged or reached_s < stated_end_s - _DURATION_SLACK_S:
        warnings.append(CUT_SHORT)


def _mend_opus_delay(packet: Any) -> None:
    """In WebM, FFmpeg counts the encoder's delay at the rate of the original, although it decodes Opus at 48 kHz."""
    skip = packet.get_sidedata("skip_samples")
    if any(bytes(skip)[:4]):
        skip.update(packet.stream.codec_context.extradata[_OPUS_DELAY].ljust(4, b"\0") + bytes(skip)[4:])
        packet.set_sidedata(skip)


def _lead_s(container: Any, track: Any, first: Decoded) -> float:
    """How long after the picture, or after its own damaged start, the sound starts."""
    starts_s = [
        float(stream.start_time * stream.time_base)
        for stream in (*container.streams.video, *[track] * first.follows_damage)
        if stream.start_time is not None and not stream.disposition & av.stream.Disposition.attached_pic
    ]
    return max(first.frame.time - min(starts_s), 0.0) if starts_s and first.frame.time is not None else 0.0


def _layout(timed: tuple[float, Decoded]) -> tuple[int, int]:
    frame = timed[1].frame
    return frame.sample_rate, frame.layout.nb_channels


def _pieces(
    timed: Iterator[tuple[float, Decoded]], rate: int, channels: int, warnings: list[str]
) -> Iterator[np.ndarray]:
    """Samples and silence in order, all with one rate and one count of channels.

    Each warning is given at once, for an excerpt may end before the file does.
    """
    position, broken, changed = 0, False, False
    for layout, part in itertools.groupby(timed, _layout):
        if layout != (rate, channels) and not changed:
            changed = True
            warnings.append(
                f"at {position / rate:.6g} s it changes from {_described(rate, channels)} to {_described(*layout)}; "
                "all of it was converted to the first"
            )
        resampler = av.AudioResampler(rate=rate)
        for gap_s, decoded in itertools.chain(part, [(0.0, None)]):  # None empties the resampler.
            if gap_s > _LONGEST_BREAK_S:
                raise InputError(f"its timestamps jump by {format_seconds(gap_s)}; the file is damaged")
            if decoded and (missing := round(gap_s * rate)):
                if (position or decoded.follows_damage) and not broken:
                    broken = True
                    warnings.append(f"sound is missing or damaged, first at {position / rate:.6g} s; silence fills in")
                kind = _samples(decoded.frame).dtype
                for start, stop in spans(missing, BLOCK_VALUES // channels):
                    yield np.zeros((stop - start, channels), kind)
                position += missing
            frame = decoded.frame if decoded else None
            for converted in resampler.resample(frame) if layout[0] != rate else filter(None, [frame]):
                samples = _samples(converted)
                position += len(samples)
                yield samples if layout[1] == channels else samples.mean(axis=1, keepdims=True).repeat(channels, axis=1)


def _described(rate: int, channels: int) -> str:
    return f"{channels} channel{'s' * (channels > 1)} at {rate} Hz"


def _samples(frame: Any) -> np.ndarray:
    """As (frames, channels) of floats, with full scale at 1."""
    kind, channels = np.dtype(av.audio.frame.format_dtypes[frame.format.name]), frame.layout.nb_channels
    if frame.format.is_planar:
        samples = np.stack([np.frombuffer(plane, kind, frame.samples) for plane in frame.planes], axis=1)
    else:
        samples = np.frombuffer(frame.planes[0], kind, frame.samples * channels).reshape(-1, channels)
    if kind.kind == "f":
        return samples
    full_scale = 1 << 8 * kind.itemsize - 1
    return samples.astype(np.float32) / full_scale - (kind.kind == "u")


def _joined(pieces: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Frames are a few milliseconds long, too short to store one by one."""
    waiting, size = [], 0
    for piece in pieces:
        waiting.append(piece)
        if (size := size + piece.size) >= BLOCK_VALUES // 4:
            yield np.concatenate(waiting)
            waiting, size = [], 0
    if waiting:
        yield np.concatenate(waiting)
