"""New carriers for envelopes, and the sound that the two make: vocoders and chimaeras.

A low band needs few samples. So each band is made from every `step`-th sample only, and they are added up as spectra.
"""

import functools
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import fft

from pad_cli.numerics.signals import Signal, spread
from pad_cli.numerics.spectrogram import fast_size
from pad_cli.numerics.workspace import Span, Workspace
from pad_cli.sound.banks import Filterbank, all_gains
from pad_cli.sound.filling import filled
from pad_cli.sound.tracks import Track, check_match, product

# From a span that starts at a multiple of the longest step, to each band at its step, as (channels, samples).
_Thinned = Callable[[int, int], Iterator[np.ndarray]]

_NOISE_BLOCK = 1 << 16
# Each band's level is matched over this many of the blocks, which is all of a sound of a minute or so.
_MATCHED_BLOCKS = 16
# A band is sampled at no less than this many times its top. What aliases is then some 70 dB down, even under Hilbert's
# envelope. A step longer than the longest would save no more time.
_OVERSAMPLING, _LONGEST_STEP = 4, 16


def fingerprint(read: Callable[[int, int], np.ndarray], frames: int) -> int:
    """A number that differs from sound to sound, whatever the file is called."""
    sample = np.concatenate([read(*span) for span in spread(frames, 4096, 64)])
    return zlib.crc32(np.nan_to_num(sample).astype("<f4").tobytes(), frames % 2**32)


def on_carrier(envelopes: Sequence[Track], carrier: Track, work: Workspace, model: Track | None = None) -> Track:
    """The product, with each band filtered again, and given the RMS that it has in `model` or in the envelopes."""
    if not carrier.bank:
        return product([*envelopes, carrier])
    check_match(envelopes[0], carrier)
    steps = [1] * carrier.bands  # Divided by Hilbert's envelope, a band reaches far beyond itself, and would alias.
    return _vocoded(envelopes, functools.partial(_thinned, carrier, steps), steps, work, model)


def on_noise(envelopes: Sequence[Track], seeds: Sequence[int], work: Workspace, model: Track | None = None) -> Track:
    """The same, on Gaussian noise."""
    first = envelopes[0]
    whites = [_white(first, [*seeds, channel]) for channel in range(first.channels)]
    if not (bank := first.bank):
        white = replace(first, read=lambda *span: np.column_stack([white.fetch(*span) for white in whites]))
        return product([*envelopes, white])

    def bands(start: int, stop: int) -> Iterator[np.ndarray]:
        margin, size = _margin(bank), _size(bank, (start, stop))
        spectra = fft.rfft([filled(white, start - margin, start - margin + size, margin) for white in whites])
        for step, (lowest, bins) in zip(_steps(bank), bank.spectra(spectra, size, range(bank.count)), strict=True):
            wave = fft.irfft(np.pad(bins, [(0, 0), (lowest, 0)]), size // step)
            yield wave[:, margin // step :][:, : len(range(start, stop, step))]

    return _vocoded(envelopes, bands, _steps(bank), work, model)


def on_tones(envelopes: Sequence[Track], work: Workspace, model: Track | None = None) -> Track:
    """The same, on a sine at the centre of each band."""
    bank = envelopes[0].bank
    assert bank

    def bands(start: int, stop: int) -> Iterator[np.ndarray]:
        for step, centre_hz in zip(_steps(bank), bank.centres_hz, strict=True):
            yield np.sin(2 * np.pi * (centre_hz / bank.rate * np.arange(start, stop, step) % 1).astype(np.float32))

    return _vocoded(envelopes, bands, _steps(bank), work, model)


def _white(track: Track, seeds: Sequence[int]) -> Signal:
    @functools.lru_cache(8)  # Neighbouring spans overlap.
    def drawn(block: int) -> np.ndarray:
        return np.random.default_rng([*seeds, block]).standard_normal(_NOISE_BLOCK, np.float32)

    def fetch(start: int, stop: int) -> np.ndarray:
        blocks = range(start // _NOISE_BLOCK, -(-stop // _NOISE_BLOCK))
        return np.concatenate(list(map(drawn, blocks)))[start % _NOISE_BLOCK :][: stop - start]

    return Signal(track.frames, track.rate, fetch)


def _steps(bank: Filterbank) -> list[int]:
    """Powers of two, so that each divides the longest."""
    most = (bank.rate / (_OVERSAMPLING * bank.supports_hz[:, 1])).clip(1, _LONGEST_STEP)
    return [2 ** int(math.log2(step)) for step in most]


def _margin(bank: Filterbank) -> int:
    return bank.margin + -bank.margin % _LONGEST_STEP


def _size(bank: Filterbank, span: Span) -> int:
    """Of the FFT of a span and its margins."""
    return _LONGEST_STEP * fast_size(-(-(span[1] - span[0] + 2 * _margin(bank)) // _LONGEST_STEP))


def _thinned(track: Track, steps: Sequence[int], start: int, stop: int) -> Iterator[np.ndarray]:
    bands = track.read(start, stop).T.reshape(track.bands, track.channels, -1)
    return (band[:, ::step] for band, step in zip(bands, steps, strict=True))


def _vocoded(
    envelopes: Sequence[Track], carriers: _Thinned, steps: Sequence[int], work: Workspace, model: Track | None
) -> Track:
    """A carrier may have any gain."""
    first, *others = envelopes
    for other in others:
        check_match(first, other)
    bank = first.bank
    assert bank
    margin = _margin(bank)

    def spectra(span: Span) -> Iterator[np.ndarray]:
        """Of each band's product with its margins, filtered, as (channels, bins)."""
        start, stop, size = max(span[0] - margin, 0), min(span[1] + margin, first.frames), _size(bank, span)
        factors = zip(carriers(start, stop), *(_thinned(track, steps, start, stop) for track in envelopes), strict=True)
        for step, (carrier, *levels), (bins, gains) in zip(steps, factors, all_gains(bank, size), strict=True):
            wave = math.prod(levels, start=carrier)
            lead, padded = (start - span[0] + margin) // step, np.zeros((first.channels, size // step), np.float32)
            padded[:, lead : lead + wave.shape[1]] = wave / unit
            spectrum = fft.rfft(padded, overwrite_x=True)[:, : bins.stop]
            spectrum[:, : bins.start] = 0
            spectrum[:, bins] *= gains
            yield spectrum

    def samples(spectrum: np.ndarray, span: Span) -> np.ndarray:
        return fft.irfft(spectrum, _size(bank, span))[:, margin : margin + span[1] - span[0]]

    def wanted(span: Span) -> np.ndarray:
        values = model.read(*span) if model else math.prod(track.read(*span) for track in envelopes)
        return np.square(values, dtype=np.float64).sum(axis=0).reshape(bank.count, -1)

    def made(span: Span) -> np.ndarray:
        return np.array([np.square(samples(band, span), dtype=np.float64).sum(axis=1) for band in spectra(span)])

    chosen = first.spans()[:: -(-len(first.spans()) // _MATCHED_BLOCKS)]
    blocks = [(start - start % _LONGEST_STEP, stop) for start, stop in chosen]
    energy = np.sum(list(work.map(wanted, blocks)), axis=0)
    unit = math.sqrt(energy.max() / first.frames) or 1.0  # Single precision is enough, in a unit near the sound's.
    found = np.sum(list(work.map(made, blocks, "matching")), axis=0)
    gains = np.sqrt(np.divide(energy / unit**2, found, out=np.ones_like(found), where=(found > 0) & (energy > 0)))

    def read(start: int, stop: int) -> np.ndarray:
        span = start - start % _LONGEST_STEP, stop
        summed = np.zeros((first.channels, _size(bank, span) // 2 + 1), np.complex64)
        for band, gain in zip(spectra(span), gains.astype(np.float32), strict=True):
            summed[:, : band.shape[1]] += gain[:, None] * band
        return samples(summed, span)[:, start - span[0] :].T * np.float64(unit)

    return replace(first, name="the product", bank=None, read=read)
