"""Frequency scales, on which bands are evenly spaced."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Scale(NamedTuple):
    place: Callable[[Any], np.ndarray]
    hertz: Callable[[Any], np.ndarray]


SCALES = {
    # Glasberg and Moore's ERB numbers, and Greenwood's share of the way along the human cochlea.
    "erb": Scale(
        lambda hertz: 21.4 * np.log10(1 + 0.00437 * hertz), lambda place: (10 ** (place / 21.4) - 1) / 0.00437
    ),
    "greenwood": Scale(
        lambda hertz: np.log10(hertz / 165.4 + 0.88) / 2.1, lambda place: 165.4 * (10 ** (2.1 * place) - 0.88)
    ),
    "log": Scale(lambda hertz: np.log2(np.maximum(hertz, 1e-30)), np.exp2),
    "linear": Scale(np.asarray, np.asarray),
}
ERB = SCALES["erb"]


def erb_width_hz(hertz: Any) -> Any:
    return 24.7 * (1 + 0.00437 * hertz)


def even_edges(spacing: str, low_hz: float, high_hz: float, bands: int) -> tuple[float, ...]:
    scale = SCALES[spacing]
    inner = scale.hertz(np.linspace(scale.place(low_hz), scale.place(high_hz), bands + 1)[1:-1])
    return (low_hz, *inner.tolist(), high_hz)
