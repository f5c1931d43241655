"""Carrying a signal on past its ends and across its gaps, so that filters do not ring there."""

import numpy as np

from pad_cli.numerics.prediction import continued
from pad_cli.numerics.signals import Signal

# How many samples a continuation takes to fade out, at most. That is a third of a second at 48 kHz.
_LONGEST_FADE = 1 << 14


def filled(signal: Signal, start: int, stop: int, reach: int) -> np.ndarray:
    """A span with nothing missing. Each side fades into a gap over `reach` samples, or over the gap if that is shorter.

    What fills a gap does not depend on the span, because enough is read around it.
    """
    if not signal.has_gaps and start >= 0 and stop <= signal.frames:
        return signal.fetch(start, stop)
    reach = min(reach, _LONGEST_FADE)
    samples = signal.read(start - 2 * reach, stop + 2 * reach).copy()
    missing = np.isnan(samples)
    samples[missing] = 0
    bounds = [0, *np.flatnonzero(np.diff(missing)) + 1, len(samples)]
    for index in range(int(not missing[0]), len(bounds) - 1, 2):
        first, last = bounds[index], bounds[index + 1]
        count = min(last - first, reach)
        fade = np.cos(np.pi / 2 * (np.arange(count) + 0.5) / count) ** 2
        if first > 0:
            samples[first : first + count] += fade * continued(
                samples[max(bounds[index - 1], first - reach) : first], count
            )
        if last < len(samples):
            following = samples[last : min(bounds[index + 2], last + reach)]
            samples[last - count : last] += (fade * continued(following[::-1], count))[::-1]
    return samples[2 * reach : -2 * reach]
