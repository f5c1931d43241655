"""Learning the time-scale of each level in turn, from the running envelope of the one before."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from pad_cli.background.edits import unpadded
from pad_cli.inference.cascade import running_lane
from pad_cli.inference.lanes import Lane
from pad_cli.inference.methods import Laplace, Solver
from pad_cli.inference.single import fit_level
from pad_cli.learning.evidence import USUAL_RATIO, Choice, learn_level
from pad_cli.learning.exact import with_trend
from pad_cli.model.levels import Basis, Timescale
from pad_cli.model.model import Coupling, Model
from pad_cli.numerics.workspace import Workspace

# From the best for a clean tone to a long sentence.
DEFAULT_RANGE_S = (0.004, 4.0)
LEAST_SAMPLES = 8
# A joint fit's windows span many of the slowest time-scale at the fastest one's nodes.
MOST_JOINT_RATIO = 1000
# No noise has a dispersion below 1, and whitening gains little on one that is near it.
_TONAL_DISPERSION, _COLOURED_DISPERSION = 0.25, 1.4
# A learned level is at least this many times slower than the one before.
_LEAST_RATIO = 4.0


@dataclass(frozen=True)
class Search:
    """How many time-scales to learn, and where to look if not in the usual range."""

    count: int = 1
    range_s: tuple[float, float] | None = None


class Learning(NamedTuple):
    """The model with its time-scales, and the evidence for each."""

    model: Model
    choices: tuple[Choice, ...] = ()


def learn_timescales(lane: Lane, model: Model, search: Search, work: Workspace) -> Learning:
    lane, rate = without_padding(lane, work), lane.signal.rate
    shortest_s, longest_s = search.range_s or DEFAULT_RANGE_S
    shortest_s, fastest_s = (max(low_s, LEAST_SAMPLES / rate) for low_s in (shortest_s, DEFAULT_RANGE_S[0]))
    if not search.range_s:
        longest_s = max(longest_s, 100 * shortest_s)
    choices: list[Choice] = []
    for remaining in reversed(range(search.count)):
        top_s = max(longest_s / _LEAST_RATIO**remaining, shortest_s)
        faster_s = choices[-1].timescale.seconds if choices else 0.0
        if choices and choices[0].timescale.basis is Basis.FLAT:  # A flat envelope has nothing slower in it.
            choices.append(choices[0]._replace(timescale=Timescale(_LEAST_RATIO * faster_s, Basis.FLAT)))
            continue
        if choices and model.coupling is not Coupling.RECURSIVE:
            joint_s = 0.99 * MOST_JOINT_RATIO * choices[0].timescale.seconds / _LEAST_RATIO**remaining
            top_s = max(min(top_s, joint_s), shortest_s)
        choice = learn_level(lane, model.order, (shortest_s, top_s), faster_s, work)
        if choice.timescale.basis is Basis.FLAT and shortest_s > 2 * fastest_s:
            # A sound that is modulated, but only faster than the range asked for, is not flat.
            fast = learn_level(lane, model.order, (fastest_s, shortest_s), 0.0, work).timescale
            if fast.basis is not Basis.FLAT:
                usual_s = min(max(USUAL_RATIO * fast.seconds, shortest_s), top_s)
                choice = choice._replace(timescale=Timescale(usual_s, Basis.CONVENTION))
        choices.append(with_trend(lane, choice, model.order))
        if remaining:
            level = _taught(model, choices, rate).levels(rate)[-1]
            fit = fit_level(lane, level, model, Solver(Laplace(), work, "learning", intervals=False))
            lane = running_lane(lane, fit, model.coupling.exponent, work)
            shortest_s = _LEAST_RATIO * choices[-1].timescale.seconds
    return Learning(_taught(model, choices, rate), tuple(choices))


def is_coloured_noise(learning: Learning, lane: Lane) -> bool:
    """Whether whitening might pay: the carrier wanders more than white noise would."""
    choice = learning.choices[0]
    return choice.is_noise and 2 * lane.signal.rate > _COLOURED_DISPERSION * choice.information


def without_padding(lane: Lane, work: Workspace) -> Lane:
    start, stop = unpadded(lane.edits, lane.signal.frames)
    if stop - start == lane.signal.frames:
        return lane
    signal = lane.signal.excerpt(start, stop)
    inner = lane.edits[(lane.edits[:, 0] > start) & (lane.edits[:, 1] < stop)] - start
    trimmed = Lane.of(signal, replace(lane.grid, frames=signal.frames), work, lane.unit)
    return replace(trimmed, independent_rate=lane.independent_rate, edits=inner)


def _taught(model: Model, choices: list[Choice], rate: float) -> Model:
    tonal = bool(2 * rate < _TONAL_DISPERSION * choices[0].information)
    return replace(model, timescales=tuple(choice.timescale for choice in choices), tonal=tonal)
