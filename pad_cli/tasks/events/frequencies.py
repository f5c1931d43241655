"""Where in the spectrum a note's own power lies, and whether a band leaves most of the sound out."""

import numpy as np

from pad_cli.numerics.peaks import between_nodes
from pad_cli.numerics.signals import spread
from pad_cli.numerics.spectrogram import framed, hann
from pad_cli.numerics.workspace import sample_batches
from pad_cli.tasks.events.columns import Spans
from pad_cli.tasks.events.contrast import Frames, Hearing

# Frequencies are measured in frames this many times as long as those that find notes.
_FINER = 4
# So much of a note's power lies under its lowest frequency, and as much over its highest.
_TAIL = 0.025
# A bin's power is the note's own beyond so many standard deviations of the background's.
_CLEAR_SDS = 5.0
# A long note is measured in at most so many frames.
_MOST_FRAMES = 64
# Whether a band suits the sound is judged in excerpts of so many frames, which hold a few notes.
_EXCERPT_FRAMES = 128


def frequencies_of(notes: Spans, found_in: Frames) -> dict[str, np.ndarray]:
    """The columns `low_hz`, `peak_hz` and `high_hz`."""
    hearing, rate = found_in.hearing, found_in.hearing.signal.rate
    frames, parts = Frames.of(hearing, _FINER * found_in.size / rate), [np.empty((3, 0))]
    bounds = np.rint(np.column_stack([notes.start_s, notes.end_s]) * rate).astype(int)
    for batch in sample_batches(bounds[:, 0]):
        power = _own_power(frames, bounds[batch])
        summed = power.cumsum(axis=1) / power.sum(axis=1, keepdims=True)
        peaks = [between_nodes(row, row.argmax(keepdims=True))[0] for row in power]
        bins = np.array([(summed < _TAIL).sum(axis=1) - 0.5, peaks, (summed < 1 - _TAIL).sum(axis=1) + 0.5])
        parts.append((frames.hertz[0] + bins * rate / frames.size).clip(*hearing.range_hz))
    low_hz, peak_hz, high_hz = np.hstack(parts)
    return {"low_hz": np.minimum(low_hz, peak_hz), "peak_hz": peak_hz, "high_hz": np.maximum(high_hz, peak_hz)}


def _own_power(frames: Frames, bounds: np.ndarray) -> np.ndarray:
    """As (notes, bins). Frames are spread over each note, and see nothing outside it."""
    size, lengths = frames.size, np.diff(bounds)[:, 0]
    counts = np.minimum(2 * lengths // size + 1, _MOST_FRAMES)
    firsts, note = np.cumsum(counts) - counts, np.repeat(np.arange(len(bounds)), counts)
    shares = (np.arange(len(note)) - firsts[note] + 0.5) / counts[note]
    starts, origin = bounds[note, 0] + (shares * lengths[note]).astype(int) - size // 2, bounds[0, 0] - size
    places = starts[:, None] + np.arange(size)
    inside = (places >= bounds[note, :1]) & (places < bounds[note, 1:])
    samples = np.nan_to_num(frames.samples(origin, bounds[-1, 1] + size))
    power = np.add.reduceat(frames.power(framed(samples, size, 1)[starts - origin] * inside), firsts)
    heard = np.add.reduceat(np.einsum("ts,s->t", inside, hann(size) ** 2 / (hann(size) ** 2).sum()), firsts)[:, None]
    background = frames.background(bounds.mean(axis=1))
    own = (power - background * heard * (1 + _CLEAR_SDS / np.sqrt(counts[:, None]))).clip(0) * frames.weights
    ratios = power.astype(float) / background  # In a note so faint that no bin is clear, the best one stands for it.
    return np.where(own.any(axis=1, keepdims=True), own, ratios == ratios.max(axis=1, keepdims=True))


def share_inside(whole: Hearing, range_hz: tuple[float, float]) -> float:
    """Of what stands over the background at any frequency, in a bounded sample. It is 1 if next to nothing does."""
    frames, excess = Frames.of(whole, _FINER * whole.usual_frame_s), []
    for start, stop in spread(whole.signal.frames // frames.size, _EXCERPT_FRAMES):
        if stop > start:
            power = frames.power(frames.samples(start * frames.size, stop * frames.size).reshape(-1, frames.size))
            background = frames.background((np.arange(start, stop) + 0.5) * frames.size)
            ratios = power / np.maximum(background, np.median(background))
            excess.append((np.nan_to_num(ratios) - _CLEAR_SDS**2).clip(0).mean(axis=0))
    standing = np.mean(excess, axis=0) if excess else np.zeros(len(frames.hertz))
    inside = (frames.hertz >= range_hz[0]) & (frames.hertz <= range_hz[1])
    return float((standing[inside].sum() + 1) / (standing.sum() + 1))
