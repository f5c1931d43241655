"""Arrays and envelopes in the small form that the page holds. `page/scene.js` unpacks them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pad_cli.model.envelopes import Curve, Envelopes
from pad_cli.numerics.peaks import highest_in

# An envelope is stored as straight lines in decibels, from so many points in a time-scale, and in the whole sound.
_POINTS_PER_TIMESCALE, _LEAST_POINTS = 6, 500
# Where those stray by more than this, as at an onset, points are added from among so many times as many.
_TOLERANCE_DB, _FINER = 0.3, 8
# The steps in which curves are stored. Those that are only drawn are coarser.
_HEARD_DB, _DRAWN_DB = 0.05, 0.1
LOWEST_DB = -160


class Packed(NamedTuple):
    """An array that the page holds as whole multiples of `step`."""

    values: np.ndarray
    step: float

    def planes(self) -> bytes:
        """Differences are small, so their upper bytes, kept together, compress to almost nothing."""
        changes = np.diff(np.round(self.values / self.step).astype(np.int32), prepend=np.int32(0))
        folded = ((changes << 1) ^ (changes >> 31)).astype("<u4")
        return folded.view(np.uint8).reshape(-1, 4).T[:3].tobytes()


def curve_of(
    envelopes: Envelopes, unit: float, level: int = 0, ends: Sequence[Curve] = ("lower", "upper")
) -> dict[str, Packed]:
    """In decibels over `unit`, at the samples `at`. Each edge has a point on either side of it."""
    grid, names = envelopes.grid, ["centre", *(ends if envelopes.has_interval else ())]
    spacing = min(envelopes.timescales_s[level] * grid.rate / _POINTS_PER_TIMESCALE, grid.frames / _LEAST_POINTS)
    step, fixed = (
        max(int(spacing / _FINER), 1),
        np.concatenate([[grid.frames - 1], envelopes.edges - 1, envelopes.edges]),
    )
    samples = np.union1d(np.arange(0, grid.frames, step), fixed)
    values = np.array([envelopes.values_at(samples / grid.hop, name)[level] for name in names])
    decibels = (20 * np.log10(values / unit)).clip(LOWEST_DB)
    kept = (samples % (step * max(int(spacing / step), 1)) == 0) | np.isin(samples, fixed)
    while True:
        points = np.flatnonzero(kept)
        errors = np.max([np.abs(np.interp(samples, samples[points], row[points]) - row) for row in decibels], axis=0)
        worst = highest_in(errors, points[:-1], points[1:])
        if not len(worst := worst[errors[worst] > _TOLERANCE_DB]):
            break
        kept[worst] = True
    steps = dict.fromkeys(names, _DRAWN_DB) | ({"centre": _HEARD_DB} if envelopes.has_interval else {})
    curves: dict[str, Packed] = {
        name: Packed(row[kept], steps[name]) for name, row in zip(names, decibels, strict=True)
    }
    return {"at": Packed(samples[kept], 1), **curves}
