"""New carriers for envelopes, and the sound that the two make: vocoders and chimaeras."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import fft

from pad_cli.numerics.signals import Signal, spread
from pad_cli.numerics.spectrogram import fast_size
from pad_cli.numerics.workspace import Span, Workspace
from pad_cli.sound.banks import all_gains
from pad_cli.sound.filtering import band_signals
from pad_cli.sound.tracks import Track, check_match, product

_NOISE_BLOCK = 1 << 16
# Each band's level is matched over this many of the blocks, which is all of a sound of a minute or so.
_MATCHED_BLOCKS = 16


def fingerprint(read: Callable[[int, int], np.ndarray], frames: int) -> int:
    """A number that differs from sound to sound, whatever the file is called."""
    sample = np.concatenate([read(*span) for span in spread(frames, 4096, 64)])
    return zlib.crc32(np.nan_to_num(sample).astype("<f4").tobytes(), frames % 2**32)


def noise_like(track: Track, seeds: Sequence[int]) -> Track:
    """Gaussian noise of unit variance in each of a track's bands and channels."""

    def white(channel: int) -> Signal:
        def fetch(start: int, stop: int) -> np.ndarray:
            blocks = range(start // _NOISE_BLOCK, -(-stop // _NOISE_BLOCK))
            generators = (np.random.default_rng([*seeds, channel, block]) for block in blocks)
            draws = [generator.standard_normal(_NOISE_BLOCK, np.float32) for generator in generators]
            return np.concatenate(draws)[start % _NOISE_BLOCK :][: stop - start]

        return Signal(track.frames, track.rate, fetch)

    signals, bank = [white(channel) for channel in range(track.channels)], track.bank

    def read(start: int, stop: int) -> np.ndarray:
        if not bank:
            return np.stack([signal.fetch(start, stop) for signal in signals], axis=1)
        gains = np.array([[math.sqrt(track.rate / 2 / widths.passed)] for widths in bank.widths_hz], np.float32)
        bands = [band_signals(signal, bank, start, stop) * gains for signal in signals]
        return np.stack(bands, axis=1).reshape(-1, stop - start).T

    return replace(track, name="the noise", read=read)


def tones_like(track: Track) -> Track:
    """A sine of unit variance at the centre of each band."""
    assert track.bank
    cycles = np.repeat(track.bank.centres_hz, track.channels)[:, None] / track.rate

    def read(start: int, stop: int) -> np.ndarray:
        phases = (cycles * np.arange(start, stop) % 1).astype(np.float32)
        return (math.sqrt(2) * np.sin(2 * np.pi * phases)).T

    return replace(track, name="the tones", read=read)


def vocoded(envelopes: Sequence[Track], carrier: Track, work: Workspace, model: Track | None = None) -> Track:
    """The product, with each band filtered again, and given the RMS that it has in `model` or in the envelopes."""
    bank, everything = carrier.bank, [*envelopes, carrier]
    if not bank:
        return product(everything)
    for envelope in envelopes:
        check_match(envelope, carrier)

    def spectra(span: Span) -> tuple[np.ndarray, int]:
        """Of each product, with margins, as (bands, channels, bins)."""
        start, stop = max(span[0] - bank.margin, 0), min(span[1] + bank.margin, carrier.frames)
        size, lead = fast_size(span[1] - span[0] + 2 * bank.margin), start - span[0] + bank.margin
        waves = np.zeros((bank.count * carrier.channels, size), np.float32)
        waves[:, lead : lead + stop - start] = np.transpose(math.prod(t.read(start, stop) for t in everything)) / unit
        found = fft.rfft(waves).reshape(bank.count, carrier.channels, -1)
        for band, spectrum in enumerate(found):
            bins, gains = all_gains(bank, size)[band]
            spectrum[:, : bins.start] = spectrum[:, bins.stop :] = 0
            spectrum[:, bins] *= gains
        return found, size

    def samples(spectrum: np.ndarray, size: int, span: Span) -> np.ndarray:
        return fft.irfft(spectrum, size)[..., bank.margin : bank.margin + span[1] - span[0]]

    def wanted(span: Span) -> np.ndarray:
        values = model.read(*span) if model else math.prod(track.read(*span) for track in envelopes)
        return np.square(values, dtype=np.float64).sum(axis=0).reshape(bank.count, -1)

    def made(span: Span) -> np.ndarray:
        return np.square(samples(*spectra(span), span), dtype=np.float64).sum(axis=-1)

    blocks = carrier.spans()[:: -(-len(carrier.spans()) // _MATCHED_BLOCKS)]
    energy = np.sum(list(work.map(wanted, blocks)), axis=0)
    unit = math.sqrt(energy.max() / carrier.frames) or 1.0  # Single precision is enough, in a unit near the sound's.
    found = np.sum(list(work.map(made, blocks, "matching")), axis=0)
    gains = np.sqrt(np.divide(energy / unit**2, found, out=np.ones_like(found), where=(found > 0) & (energy > 0)))

    def read(start: int, stop: int) -> np.ndarray:
        bands, size = spectra((start, stop))
        summed = np.einsum("bcf,bc->cf", bands, gains.astype(np.float32))
        return samples(summed, size, (start, stop)).T * np.float64(unit)

    return replace(carrier, name="the product", bank=None, read=read)
