"""Warnings about what a user is unlikely to have meant, judged from a bounded sample of the recording."""

from collections.abc import Sequence

import numpy as np

from pad_cli.numerics.signals import Signal, spread
from pad_cli.options.units import format_seconds

_EXCERPT_FRAMES = 2048
# The mean of unrelated channels is weaker than they are, but only channels in opposite phase take 6 dB more off it.
_CANCELLED_POWER = 0.25
# With this share of its samples cut off, the peaks of speech have lost about 6 dB.
_CLIPPED_SHARE = 0.01
# A slow wave, coarsely rounded, also rests on its peak, but it spends longer just below.
_BELOW_PEAK = 0.9


def _sample(signal: Signal) -> np.ndarray:
    return np.concatenate([signal.fetch(*span) for span in spread(signal.frames, _EXCERPT_FRAMES)])


def cancelling(channels: Sequence[Signal]) -> list[str]:
    samples = np.stack([_sample(channel) for channel in channels], dtype=np.float64)
    samples = samples[:, (np.abs(samples) < 1e100).all(axis=0)]
    if samples.size and samples.sum(axis=0).var() < _CANCELLED_POWER * samples.var(axis=1).sum():
        return [
            "its channels largely cancel in the mix, as they do in opposite phase; give --channel 1, or no --channel"
        ]
    return []


def clipping(channels: Sequence[Signal]) -> list[str]:
    worst = max(_clipped_share(_sample(channel)) for channel in channels)
    if worst < _CLIPPED_SHARE:
        return []
    return [f"about {worst:.0%} of its samples are clipped, so the envelope is too low where it is loud"]


def _clipped_share(samples: np.ndarray) -> float:
    """Clipped samples pile up at the two extremes, three or more in a row."""
    low, high = float(np.fmin.reduce(samples)), float(np.fmax.reduce(samples))
    clipped = 0
    for rail, other in ((low, high), (high, low)):
        at_rail = samples == rail
        # A rail is far from zero, where silence lies, and the sound swings across zero to reach it.
        count = int(np.count_nonzero(at_rail)) if rail * other < 0 else 0
        is_flat = count > 2 and (at_rail[2:] & at_rail[1:-1] & at_rail[:-2]).any()
        if is_flat and 2 * count > np.count_nonzero(samples / rail > _BELOW_PEAK):
            clipped += count
    return clipped / len(samples)


def beyond_the_sound(
    timescale_s: float, band_range_hz: tuple[float, float] | None, duration_s: float, rate: float
) -> list[str]:
    found = []
    if band_range_hz and band_range_hz[1] > rate / 2:
        found.append(f"the band range stops at {rate / 2:g} Hz, half the sample rate, not at {band_range_hz[1]:g} Hz")
    if timescale_s > duration_s:
        found.append(
            f"the time-scale of {format_seconds(timescale_s)} is longer than the sound, "
            f"{format_seconds(duration_s)}, so that envelope cannot follow it"
        )
    return found
