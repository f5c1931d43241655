"""Learning the time-scale of each level in turn, from the running envelope of the one before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pad_cli.background.edits import unpadded
from pad_cli.inference.cascade import running_lane
from pad_cli.inference.lanes import Lane
from pad_cli.inference.methods import Laplace, Solver
from pad_cli.inference.single import fit_level
from pad_cli.learning.evidence import learn_level
from pad_cli.learning.risk import Spectra, risk_of, spectra_of_lane
from pad_cli.model.levels import Basis, Choice, Timescale
from pad_cli.model.model import Coupling, Model
from pad_cli.numerics.workspace import Workspace

# From a click to a long sentence.
DEFAULT_RANGE_S = (0.001, 4.0)
# Ultrasound is quicker, so there the range starts at this many samples.
_FASTEST_SAMPLES = 96
LEAST_SAMPLES = 8
# A joint fit's windows span many of the slowest time-scale at the fastest one's nodes.
MOST_JOINT_RATIO = 1000
# A learned level is at least this many times slower than the one before.
_LEAST_RATIO = 4.0


@dataclass(frozen=True)
class Search:
    """How many time-scales to learn, and where to look if not in the usual range."""

    count: int = 1
    range_s: tuple[float, float] | None = None


class Learning(NamedTuple):
    """The model with its time-scales, how each was chosen, and the first one's spectra if it has any."""

    model: Model
    choices: tuple[Choice, ...] = ()
    spectra: Spectra | None = None


def learn_timescales(lane: Lane, model: Model, search: Search, work: Workspace) -> Learning:
    lane, rate = without_padding(lane, work), lane.signal.rate
    shortest_s, longest_s = search.range_s or (min(DEFAULT_RANGE_S[0], _FASTEST_SAMPLES / rate), DEFAULT_RANGE_S[1])
    shortest_s = max(shortest_s, LEAST_SAMPLES / rate)
    if not search.range_s:
        longest_s = max(longest_s, 100 * shortest_s)
    choices: list[Choice] = []
    spectra = None
    for remaining in reversed(range(search.count)):
        top_s = max(longest_s / _LEAST_RATIO**remaining, shortest_s)
        faster_s = choices[-1].timescale.seconds if choices else 0.0
        if choices and choices[0].timescale.basis is Basis.FLAT:  # A flat envelope has nothing slower in it.
            choices.append(choices[0]._replace(timescale=Timescale(_LEAST_RATIO * faster_s, Basis.FLAT)))
            continue
        if choices and model.coupling is not Coupling.RECURSIVE:
            joint_s = 0.99 * MOST_JOINT_RATIO * choices[0].timescale.seconds / _LEAST_RATIO**remaining
            top_s = max(min(top_s, joint_s), shortest_s)
        if choices or not model.keeps_to_the_data:
            choices.append(learn_level(lane, model.order, (shortest_s, top_s), faster_s, work))
        else:
            spectra = spectra_of_lane(lane, shortest_s, work)
            choices.append(risk_of(spectra, model.order).choice((shortest_s, top_s)))
        if remaining:
            level = _with(model, choices).levels(rate)[-1]
            fit = fit_level(lane, level, model, Solver(Laplace(), work, "learning", intervals=False))
            lane = running_lane(lane, fit, model.coupling.exponent, work)
            shortest_s = _LEAST_RATIO * choices[-1].timescale.seconds
    return Learning(_with(model, choices), tuple(choices), spectra)


def _with(model: Model, choices: Sequence[Choice]) -> Model:
    return replace(model, timescales=tuple(choice.timescale for choice in choices))


def without_padding(lane: Lane, work: Workspace) -> Lane:
    start, stop = unpadded(lane.edits, lane.signal.frames)
    if stop - start == lane.signal.frames:
        return lane
    signal = lane.signal.excerpt(start, stop)
    inner = lane.edits[(lane.edits[:, 0] > start) & (lane.edits[:, 1] < stop)] - start
    trimmed = Lane.of(signal, replace(lane.grid, frames=signal.frames), work, lane.unit)
    return replace(trimmed, independent_rate=lane.independent_rate, edits=inner)
