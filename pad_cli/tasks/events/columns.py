"""Events as columns, what an envelope says of each, and the rhythm that they make."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pad_cli.model.envelopes import Envelopes
from pad_cli.numerics.peaks import between_nodes, highest_in
from pad_cli.numerics.workspace import node_batches

# Over digital silence.
_MOST_SNR_DB = 120
_DB_PER_NEPER = 20 / np.log(10)


class Spans(NamedTuple):
    """Where events lie, in seconds. Without `peak_s`, each one's peak is its loudest moment."""

    start_s: np.ndarray
    end_s: np.ndarray
    probability: np.ndarray
    peak_s: np.ndarray | None = None

    def chosen(self, which: np.ndarray | slice) -> Spans:
        peak_s = None if self.peak_s is None else self.peak_s[which]
        return Spans(self.start_s[which], self.end_s[which], self.probability[which], peak_s)


class Columns(NamedTuple):
    """A channel's events, in order."""

    start_s: np.ndarray
    end_s: np.ndarray
    peak_s: np.ndarray
    level: np.ndarray
    rise_s: np.ndarray
    rise_db_per_s: np.ndarray
    probability: np.ndarray
    duration_s: np.ndarray
    snr_db: np.ndarray
    rise_per_s: np.ndarray

    def chosen(self, which: np.ndarray | slice) -> Columns:
        return Columns(*(column[which] for column in self))

    def later(self, seconds: float) -> Columns:
        return self._replace(
            **{name: getattr(self, name) + seconds for name in ("start_s", "end_s", "peak_s", "rise_s")}
        )


class Tempo(NamedTuple):
    """What cannot be told from so few events is None."""

    events: int
    rate_hz: float
    articulation_rate_hz: float | None
    pauses: int
    pause_s: float
    npvi: float | None
    sounding_s: float
    bout_s: float | None


class Rhythm(NamedTuple):
    """`bouts` has each event's, from 1. `pauses_s` are the stretches between two bouts, as (pauses, 2)."""

    tempo: Tempo
    bouts: np.ndarray
    pauses_s: np.ndarray


def band_envelopes(bands: Sequence[Envelopes], start: int, stop: int, power: float) -> np.ndarray:
    """As (bands, nodes), in the input's units, raised to `power`."""
    return np.exp(power * np.array([band.logs(start, stop)[0] + np.log(band.scale) for band in bands]))


def measured(spans: Spans, bands: Sequence[Envelopes], noise_power: Callable[[int, int], np.ndarray]) -> Columns:
    """The steepest rise is that of the envelope itself, as for peakRate. Its decibels rise fastest out of silence."""
    step_s, parts = bands[0].grid.step_s, [np.empty((len(Columns._fields), 0))]
    for batch in node_batches((spans.start_s / step_s).astype(int)):
        start_s, end_s, probability, peak_s = spans.chosen(batch)
        origin = int(start_s[0] / step_s) - 1
        envelope = np.sqrt(band_envelopes(bands, origin, int(end_s[-1] / step_s) + 3, 2).sum(axis=0))
        slope, times_s = np.gradient(envelope, step_s), (origin + np.arange(len(envelope))) * step_s
        first, last = np.searchsorted(times_s, start_s), np.searchsorted(times_s, end_s)
        if peak_s is None:
            peak_s = ((origin + between_nodes(envelope, highest_in(envelope, first, last))) * step_s).clip(
                start_s, end_s
            )
        steepest = highest_in(slope, first, np.searchsorted(times_s, peak_s))
        rise_s = ((origin + between_nodes(slope, steepest)) * step_s).clip(start_s, peak_s)
        rise_per_s, level = np.interp(rise_s, times_s, slope).clip(0), np.interp(peak_s, times_s, envelope)
        noise = np.interp(peak_s, times_s, noise_power(origin, origin + len(envelope)))
        columns = Columns(
            start_s=start_s,
            end_s=end_s,
            peak_s=peak_s,
            level=level,
            rise_s=rise_s,
            rise_db_per_s=_DB_PER_NEPER * rise_per_s / np.interp(rise_s, times_s, envelope),
            probability=probability,
            duration_s=end_s - start_s,
            snr_db=-10 * np.log10(np.maximum(noise / level**2, 10 ** (-_MOST_SNR_DB / 10))),
            rise_per_s=rise_per_s,
        )
        parts.append(np.array(columns))
    return Columns(*np.hstack(parts))


def rhythm_of(events: Columns, duration_s: float, gaps_s: np.ndarray, pause_s: float, are_notes: bool) -> Rhythm:
    """Time in the gaps, given as (gaps, 2), counts for nothing, and no interval reaches across one."""
    count, missing_s = len(events.peak_s), np.diff(gaps_s).ravel()
    lost_s = np.append(0, np.cumsum(missing_s))

    def present_s(times_s: np.ndarray) -> np.ndarray:
        return times_s - np.interp(times_s, gaps_s.ravel(), np.repeat(lost_s, 2)[1:-1]) if len(gaps_s) else times_s

    starts_s, ends_s = present_s(events.start_s), present_s(events.end_s)
    rests_s = np.column_stack([events.end_s[:-1], events.start_s[1:]])
    between_s = np.diff(present_s(rests_s))[:, 0]
    paused, intervals_s = between_s >= pause_s, np.diff(events.peak_s)
    unbroken = np.isclose(np.diff(present_s(events.peak_s)), intervals_s)
    usable = unbroken & (are_notes | ~paused)  # A rest is part of a song's rhythm.
    pairs = (2 * np.abs(np.diff(intervals_s)) / (intervals_s[1:] + intervals_s[:-1]))[usable[1:] & usable[:-1]]
    bouts_s, within_s = (
        ends_s[-1] - starts_s[0] - between_s[paused].sum() if count else 0.0,
        intervals_s[unbroken & ~paused],
    )
    articulation_rate_hz = None
    if len(within_s):  # Syllables fill their bouts. A bout of n notes lasts only for their n − 1 intervals.
        articulation_rate_hz = float(1 / within_s.mean() if are_notes else count / bouts_s)
    tempo = Tempo(
        events=count,
        rate_hz=float(count and count / (duration_s - lost_s[-1])),
        articulation_rate_hz=articulation_rate_hz,
        pauses=int(paused.sum()),
        pause_s=float(between_s[paused].sum()),
        npvi=float(100 * pairs.mean()) if len(pairs) else None,
        sounding_s=float((ends_s - starts_s).sum()),
        bout_s=float(bouts_s / (paused.sum() + 1)) if count else None,
    )
    return Rhythm(tempo, np.cumsum(np.append(1, paused))[:count], rests_s[paused])
