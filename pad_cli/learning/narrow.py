"""The wander of noise that is narrower than the cut-off. The fit follows all of it, so none shows in the residuals."""

import numpy as np

from pad_cli.background.wander import wander_of
from pad_cli.inference.lanes import Lane
from pad_cli.numerics.signals import spread
from pad_cli.numerics.spectrogram import fast_size, hann, periodograms

# A sound is narrow if this share of its power lies within so many cut-offs of one frequency.
_NARROW_SHARE, _NARROW_CUTOFFS = 0.95, 2.5
# That frequency must be this many cut-offs high. Otherwise, following its every swing is what was asked for.
_LEAST_CENTRE_CUTOFFS = 2.0
# A glance at so many excerpts, of so many time-scales, shows that most sounds are not narrow.
_GLANCES, _GLANCE_TIMESCALES = 6, 4
# The wander is then measured in so many frames, which resolve a tenth of the cut-off.
_FRAMES, _FRAME_TIMESCALES, _LONGEST_FRAME = 12, 40, 1 << 17


def narrow_dispersion(lane: Lane, timescale_s: float) -> float:
    """The dispersion that a narrow sound's wander gives it below the cut-off, or 0 for any other sound."""
    signal, samples = lane.signal, timescale_s * lane.signal.rate
    size = min(fast_size(round(_GLANCE_TIMESCALES * samples)), _LONGEST_FRAME, signal.frames // _GLANCES)
    if size < 64:
        return 0.0
    glances = np.concatenate([signal.fetch(*span) for span in spread(signal.frames, size, _GLANCES)]) / lane.scale
    glances[np.isnan(glances)] = 0
    density = periodograms(glances.astype(np.float32).reshape(-1, size), hann(size).astype(np.float32)).sum(axis=0)
    cutoffs = np.fft.rfftfreq(size, 1 / samples)
    centre = cutoffs[density.argmax()]
    near = np.abs(cutoffs - centre) <= _NARROW_CUTOFFS
    if centre < _LEAST_CENTRE_CUTOFFS or not density[near].sum() > _NARROW_SHARE * density.sum():
        return 0.0
    wander = wander_of(signal, lane.power, min(round(_FRAME_TIMESCALES * samples), _LONGEST_FRAME), _FRAMES)
    return float(wander.between(np.array([0, 1 / timescale_s]))[0] * samples) if wander else 0.0
