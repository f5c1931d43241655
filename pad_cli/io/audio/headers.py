"""Comparing the length that a file states with the file itself, which neither decoder reports.

A file that was cut states too much. One whose recorder died, or a WAV past 4 GiB, states too little.
"""

import os
import re
import struct
from collections.abc import Iterator
from io import FileIO
from typing import NamedTuple

from pad_cli.errors import InputError
from pad_cli.io.audio.source import BLOCK_VALUES, CUT_SHORT

UNDERCOUNTED = "its header counts fewer samples than it holds, as when a recorder dies; all of them were used"

# Programs that write to a pipe cannot know the length, and state just under a power of two instead.
_PLACEHOLDERS = (range(0x7F000000, 1 << 31), range((1 << 32) - 256, 1 << 32), range(1 << 62, 1 << 64))
# How far from its end the metadata of a file with a wrong header is looked for. Cover art would fit.
_METADATA_REACH = 1 << 22
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_TAG = rb"ID3[\x02-\x04]\x00|APETAGEX|LYRICSBEGIN|TAG.{125}\Z"
_METADATA = re.compile(
    rb"LIST|id3 |ID3 |bext|iXML|axml|_PMX|cue |smpl|JUNK|guan|wamd|ANNO|NAME|MARK|COMT|info|" + _TAG, re.DOTALL
)
# Enough to tell any tag. ID3v1 is known by being the file's last 128 bytes.
_TAG_BYTES = 129
_LONGEST_OGG_PAGE, _OGG_END_OF_STREAM = 65307, 4
# By RFC 3533: version 0, the flag of a stream's first page, position 0, any stream, and page number 0.
_OGG_FIRST_PAGE = re.compile(rb"OggS\x00\x02\x00{8}.{4}\x00{4}", re.DOTALL)
_OGG_HEAD_BYTES = 27  # The last of them counts the segments, whose sizes follow.


class Repair(NamedTuple):
    """The bytes that belong at some positions of the header, and where the audio really ends."""

    fields: dict[int, bytes]
    end: int


class Header(NamedTuple):
    """`is_stream` marks FLAC, Ogg and MPEG audio."""

    is_stream: bool = False
    warnings: tuple[str, ...] = ()
    repair: Repair | None = None


class _Field(NamedTuple):
    """A size in a header, with its `struct` format. It counts the bytes from `origin` on."""

    position: int
    format: str
    origin: int

    def end(self, file: FileIO) -> int:
        return self.origin + struct.unpack(self.format, _peek(file, self.position, struct.calcsize(self.format)))[0]

    def reaching(self, end: int) -> dict[int, bytes]:
        largest = 256 ** struct.calcsize(self.format) - 1
        return {self.position: struct.pack(self.format, min(end - self.origin, largest))}


class _Chunked(NamedTuple):
    """A format that is a series of chunks, each a name, a size and content."""

    first_chunk: int
    name_bytes: int
    size_format: str
    alignment: int
    audio_chunk: bytes
    size_counts_head: bool = False

    @property
    def head_bytes(self) -> int:
        return self.name_bytes + struct.calcsize(self.size_format)

    def starts_after(self, end: int) -> tuple[int, int]:
        """Without padding, and with it."""
        return end, end + -end % self.alignment

    def size_of(self, chunk: int) -> _Field:
        content = chunk + self.head_bytes
        return _Field(chunk + self.name_bytes, self.size_format, chunk if self.size_counts_head else content)


_WAV = _Chunked(12, 4, "<I", 2, b"data")
_CHUNKED = {
    b"RIFF": _WAV,
    b"RF64": _WAV,
    b"RIFX": _WAV._replace(size_format=">I"),
    b"riff": _Chunked(40, 16, "<Q", 8, b"data", size_counts_head=True),  # Wave64
    b"FORM": _Chunked(12, 4, ">I", 2, b"SSND"),  # AIFF
    b"caff": _Chunked(8, 4, ">Q", 1, b"data"),
}
_RIFF_SIZE, _RF64_DATA_SIZE_AT = _Field(4, "<I", 8), 28


def inspect(file: FileIO) -> Header:
    size, head = os.fstat(file.fileno()).st_size, _peek(file, 0, 1024)
    if not size:
        raise InputError("the file is empty")
    try:
        if head[8:12] == b"AVI ":
            return Header(False, _cut_if(size < _RIFF_SIZE.end(file) < _PLACEHOLDERS[0].start))
        if head[:4] in _CHUNKED:
            return _inspect_chunked(file, size, head[:4])
        if head.startswith(b".snd"):
            return _compare(file, size, _Field(8, ">I", struct.unpack_from(">I", head, 4)[0]), None)
        if head.startswith(b"NIST_1A"):
            return Header(False, _cut_if(size < _sphere_end(head)))
        if head.startswith(b"OggS"):
            return Header(True, _cut_if(not _ogg_is_finished(file, size)))
    except struct.error:  # The header itself is cut, which the decoders will report.
        return Header()
    return Header(re.match(rb"fLaC|ID3|\xff[\xe0-\xff]", head) is not None)


def states_its_length(file: FileIO) -> bool:
    """Whether an MP3 starts with a frame that counts the others, and is no longer than that frame says."""
    tag = _peek(file, 0, 10)
    start = 10 + sum(byte << 7 * (3 - k) for k, byte in enumerate(tag[6:])) if tag.startswith(b"ID3") else 0
    # Its flags say that a count of frames and then a count of bytes follow.
    found = re.search(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", _peek(file, start, 64), re.DOTALL)
    return found is not None and os.fstat(file.fileno()).st_size <= start + int.from_bytes(found[1])


def links(file: FileIO) -> Iterator[tuple[int, int]]:
    """The spans of bytes of the Oggs that are joined in a file. Any other file is one span."""
    size, start, previous_end = os.fstat(file.fileno()).st_size, 0, 0
    if _peek(file, 0, 4) == b"OggS":
        for block in range(0, size, BLOCK_VALUES):
            for match in _OGG_FIRST_PAGE.finditer(_peek(file, block, BLOCK_VALUES + _OGG_HEAD_BYTES)):
                # The first pages of tracks that play together are side by side.
                if (page := block + match.start()) > previous_end:
                    yield start, page
                    start = page
                segments = int.from_bytes(_peek(file, page + _OGG_HEAD_BYTES - 1, 1))
                previous_end = page + _OGG_HEAD_BYTES + segments + sum(file.read(segments))
    yield start, size


def _cut_if(cut: bool) -> tuple[str, ...]:
    return (CUT_SHORT,) * cut


def _peek(file: FileIO, position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def _chunks(file: FileIO, size: int, kind: _Chunked, position: int) -> Iterator[tuple[bytes, _Field]]:
    """The name and size of each chunk from `position` on, for as long as they look like chunks."""
    while position + kind.head_bytes <= size:
        name, field = _peek(file, position, 4), kind.size_of(position)
        if not _CHUNK_NAME.match(name):
            return
        yield name, field
        position = _aligned(file, size, kind, max(field.end(file), position + 1))


def _aligned(file: FileIO, size: int, kind: _Chunked, end: int) -> int:
    """Where the next chunk starts. Some writers leave out the padding before it, and some pad with any byte."""
    return max(kind.starts_after(end), key=lambda start: _chunks_in_a_row(file, size, kind, start))


def _chunks_in_a_row(file: FileIO, size: int, kind: _Chunked, start: int, most: int = 2) -> int:
    """One can be a chunk that is misread by a byte. A known name, or the file's end, is as good as `most`."""
    if start >= size or not most:
        return most
    head = _peek(file, start, _TAG_BYTES)
    if head.startswith(kind.audio_chunk) or _METADATA.match(head):
        return most
    if len(head) < kind.head_bytes or not _CHUNK_NAME.match(head) or (end := kind.size_of(start).end(file)) > size:
        return 0
    return 1 + max(_chunks_in_a_row(file, size, kind, after, most - 1) for after in kind.starts_after(end))


def _inspect_chunked(file: FileIO, size: int, magic: bytes) -> Header:
    kind = _CHUNKED[magic]
    field = next((f for name, f in _chunks(file, size, kind, kind.first_chunk) if name == kind.audio_chunk), None)
    if field is None:
        return Header()
    header = _compare(file, size, _Field(_RF64_DATA_SIZE_AT, "<Q", field.origin) if magic == b"RF64" else field, kind)
    if header.repair and magic == b"RIFF":
        # libsndfile's own mark of an unfinished WAV, which it reads to the end even past 4 GiB.
        header.repair.fields.update({_RIFF_SIZE.position: struct.pack("<I", 8), field.position: bytes(4)})
    if not header.repair and magic == b"riff" and field.end(file) < size:
        return Header(repair=Repair({}, field.end(file)))  # libsndfile takes all the rest of a Wave64 for samples.
    return header


def _compare(file: FileIO, size: int, field: _Field, kind: _Chunked | None) -> Header:
    """`field` is the stated size of the audio."""
    stated = field.end(file)
    unknown = any(stated - field.origin in sizes for sizes in _PLACEHOLDERS)
    if stated <= size:
        rest = _past_chunks(file, size, kind, stated)
        if _peek(file, rest, 4) in _CHUNKED:
            raise InputError("several files are joined end to end in it, headers and all; give them one by one")
        # A tag, or a known chunk that is cut.
        if _METADATA.match(_peek(file, rest, _TAG_BYTES)):
            return Header()
        end, warning = _metadata_start(file, size, kind, rest), UNDERCOUNTED
        if _is_padding(file, rest, end):
            return Header()
    else:
        end, warning = _metadata_start(file, size, kind, field.origin) if unknown else size, CUT_SHORT
    return Header(False, () if unknown else (warning,), Repair(field.reaching(end), end))


def _past_chunks(file: FileIO, size: int, kind: _Chunked | None, position: int) -> int:
    """Where the whole chunks from `position` on end."""
    if kind:
        position = _aligned(file, size, kind, position)
        for name, field in _chunks(file, size, kind, position):
            if name in _CHUNKED or field.end(file) > size:
                break
            position = _aligned(file, size, kind, field.end(file))
    return position


def _metadata_start(file: FileIO, size: int, kind: _Chunked | None, earliest: int) -> int:
    """From where the file is only chunks, and then padding or a tag. Samples can look like one chunk."""
    reach = max(size - _METADATA_REACH, min(earliest, size))
    for match in _METADATA.finditer(_peek(file, reach, size - reach)):
        rest = _past_chunks(file, size, kind, reach + match.start())
        if _is_padding(file, rest, size) or re.match(_TAG, _peek(file, rest, _TAG_BYTES), re.DOTALL):
            return reach + match.start()
    return size


def _is_padding(file: FileIO, start: int, stop: int) -> bool:
    """Recorders and copiers leave zeros, up to a whole file that was reserved."""
    if stop - start < _WAV.head_bytes:  # A writer's slip, which would be a few samples at most.
        return True
    ends = range(stop, start, -BLOCK_VALUES)
    blocks = (_peek(file, max(end - BLOCK_VALUES, start), min(end - start, BLOCK_VALUES)) for end in ends)
    return all(block == bytes(len(block)) for block in blocks)


def _sphere_end(head: bytes) -> int:
    """Where an uncompressed SPHERE file should end, or 0 if it does not say."""
    stated = dict(re.findall(rb"(?m)^(sample_count|channel_count|sample_n_bytes) -(?:i|s1) (\d+)", head))
    if len(stated) < 3 or b"embedded" in head or not head[8:16].strip().isdigit():
        return 0
    samples = int(stated[b"sample_count"]) * int(stated[b"channel_count"])
    return int(head[8:16]) + samples * int(stated[b"sample_n_bytes"])


def _ogg_is_finished(file: FileIO, size: int) -> bool:
    """Whether the last page is whole, and ends its stream."""
    tail = _peek(file, max(size - 2 * _LONGEST_OGG_PAGE, 0), 2 * _LONGEST_OGG_PAGE)
    _, found, page = tail.rpartition(b"OggS\0")
    if not found:  # A long tag follows it.
        return True
    flags, _position, _stream, _number, _checksum, segments = struct.unpack_from("<BqIIIB", page.ljust(22))
    return bool(flags & _OGG_END_OF_STREAM) and len(page) >= 22 + segments + sum(page[22 : 22 + segments])
