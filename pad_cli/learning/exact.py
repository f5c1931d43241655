"""The evidence by the smoother, for what a spectrum cannot show: edges, trends, and changes at a clip's very ends."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pad_cli.inference.lanes import Lane
from pad_cli.inference.map import ROUGHLY, find_mode
from pad_cli.inference.observations import observe
from pad_cli.inference.single import grid_of
from pad_cli.inference.windows import Window
from pad_cli.learning.evidence import Choice
from pad_cli.model.levels import Basis, Level, Timescale
from pad_cli.model.model import Model
from pad_cli.model.posterior import Posterior
from pad_cli.numerics.smoother import Smoother

# Each time-scale is tried with these cut-offs over λ.
_KNEES = (3.0, 12.0)
# A trend is looked for from this share of the sound's length up. A sound of more than so many of the slowest
# time-scale shows its slow changes in its spectrum.
_FASTEST_SHARE, _MOST_TIMESCALES = 1 / 32, 1000
# In nats. It is more than the spectrum needs, because the carrier's wander is taken here as known, and is not.
_LEAST_TREND_EVIDENCE = 10.0
# With this much from the spectrum, the ends of the sound are a small part of its modulation.
_PLAIN_EVIDENCE = 20.0


def candidates(order: int, shortest_s: float, longest_s: float) -> list[Timescale]:
    """Two to an octave."""
    count = math.floor(2 * math.log2(max(longest_s / shortest_s, 1))) + 1
    return [
        Timescale(seconds, Basis.LEARNED, math.sqrt(2 * order - 1) * knee * seconds / (2 * math.pi))
        for seconds in (shortest_s * 2 ** (np.arange(count) / 2)).tolist()
        for knee in _KNEES
    ]


def log_evidence(lane: Lane, level: Level, model: Model, information: float, tried: Sequence[Timescale]) -> np.ndarray:
    """For each, with the likelihood taken as Gaussian about the fit at `level`."""
    step_s, seen = lane.grid.step_s, observe(lane, Window.whole(0, lane.grid.nodes), level)
    chain = level.chain(step_s, seen.breaks)
    mode = find_mode(Posterior.of_one(chain, model.link, seen.factors), seen.rough_log_envelope[None], ROUGHLY)
    (working,) = mode.z + mode.expansion.slope / (2 * seen.data.count)
    precision = 2 * seen.data.count * (information / level.information)
    found = []
    for timescale in tried:
        (own,) = replace(model, timescales=(timescale,)).levels(information / 2)
        chain = own.chain(step_s, seen.breaks)
        found.append(Smoother.of_one(chain, precision, precision * working).log_normaliser().sum())
    return np.array(found)


def with_trend(lane: Lane, choice: Choice, order: int) -> Choice:
    """A second look at a sound whose spectrum showed little or no modulation, as that of one crescendo does."""
    duration_s, model = lane.signal.duration_s, Model(order)
    shortest_s = float(np.clip(_FASTEST_SHARE * duration_s, choice.candidates_s[0], choice.candidates_s[-1]))
    if (
        not choice.is_noise
        or choice.evidence.max() > _PLAIN_EVIDENCE
        or not shortest_s < duration_s < _MOST_TIMESCALES * shortest_s
    ):
        return choice
    (level,) = replace(model, timescales=(Timescale(shortest_s),)).levels(lane.independent_rate)
    tried = candidates(order, shortest_s, min(duration_s, choice.candidates_s[-1]))
    lane = lane.on(grid_of(level, lane.signal))
    unchanged, *some = log_evidence(lane, level, model, choice.information, [choice.timescale, *tried])
    if max(some) - unchanged < _LEAST_TREND_EVIDENCE:
        return choice
    gains = np.reshape(some, (-1, len(_KNEES))).max(axis=1) - unchanged
    evidence = np.interp(choice.candidates_s, [timescale.seconds for timescale in tried[:: len(_KNEES)]], gains, 0)
    return choice._replace(timescale=tried[int(np.argmax(some))], evidence=evidence + choice.evidence.max())
