"""Envelopes times a carrier, back to sound."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pad_cli.errors import InputError
from pad_cli.numerics.workspace import Span, sample_blocks
from pad_cli.sound.banks import Filterbank


@dataclass(frozen=True)
class Track:
    """An envelope or a carrier. `read(start, stop)` gives (samples, bands × channels)."""

    name: str
    rate: float
    frames: int
    channels: int
    bank: Filterbank | None
    read: Callable[[int, int], np.ndarray]

    @property
    def bands(self) -> int:
        return self.bank.count if self.bank else 1

    def spans(self) -> list[Span]:
        least = 6 * self.bank.margin if self.bank else 1  # Or most of the filtering would be of margins.
        return sample_blocks(self.frames, self.bands * self.channels, least)

    def steady(self) -> Track:
        """This track held at its RMS."""
        total = sum(np.square(self.read(*span), dtype=np.float64).sum(axis=0) for span in self.spans())
        return replace(self, read=lambda start, stop: np.tile(np.sqrt(total / self.frames), (stop - start, 1)))


def product(tracks: Sequence[Track], offset: np.ndarray | float = 0.0) -> Track:
    """The tracks multiplied, band by band, and the bands added up."""
    first = tracks[0]
    for other in tracks[1:]:
        check_match(first, other)

    def read(start: int, stop: int) -> np.ndarray:
        bands = math.prod(track.read(start, stop).astype(np.float64) for track in tracks)
        return np.reshape(bands, (stop - start, first.bands, first.channels)).sum(axis=1) + offset

    return replace(first, name="the product", bank=None, read=read)


def check_match(one: Track, other: Track) -> None:
    def bands(track: Track) -> str:
        bank = track.bank
        if not bank:
            return "no bands"
        edges = ", ".join(f"{hertz:.5g}" for hertz in bank.edges_hz)
        return f"{bank.count} band{'s' * (bank.count > 1)} ({bank.name}) with edges at {edges} Hz"

    shorter_s = min(one.frames, other.frames) / one.rate
    aspects: list[tuple[Callable[[Track], str], str]] = [
        (lambda track: f"a sample rate of {track.rate:g} Hz", "resample one sound and demodulate it again"),
        (bands, "demodulate both with the same options for the bands"),
        (lambda track: f"{track.channels} channel{'s' * (track.channels > 1)}", "demodulate both with --channel mix"),
        (lambda track: f"a length of {track.frames} samples", f"demodulate both with --duration {shorter_s:.10g}"),
    ]
    for describe, cure in aspects:
        if describe(one) != describe(other):
            raise InputError(f"{one.name} has {describe(one)}, but {other.name} has {describe(other)}; {cure}")
