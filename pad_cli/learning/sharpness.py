"""Whether a sound is better fitted with sharp edges, and its time-scale between them."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pad_cli.inference.lanes import Lane
from pad_cli.inference.single import grid_of
from pad_cli.learning.edges import with_edges
from pad_cli.learning.risk import Excerpts, Spectra, excerpts_of, observed_in, risk_of
from pad_cli.model.levels import Choice, Timescale
from pad_cli.model.model import Model
from pad_cli.numerics.workspace import Workspace

# A smooth fit is made too fast by edges, so they are looked for this many times slower, but not beyond a phoneme.
_SLOWER, _USUAL_S = 3.0, 0.05
_EXCERPTS, _EXCERPT_TIMESCALES = 2, 128
# Between edges, time-scales up to this many times slower are tried.
_SLOWEST = 16
# Edges are taken if they are expected to leave no more than this share of the error.
_ERROR_SHARE = 0.5


def learn_edges(
    lane: Lane, model: Model, spectra: Spectra, longest_s: float, work: Workspace
) -> tuple[Model, Choice] | None:
    """The model with edges and the choice of its time-scale, or None. `spectra` are those of the smooth envelope."""
    smooth, *slower = model.timescales
    found_at_s = min(_SLOWER * smooth.seconds, max(smooth.seconds, _USUAL_S))
    trial = replace(model, timescales=(Timescale(found_at_s),))
    (level,) = trial.levels(lane.independent_rate)
    grid = grid_of(level, lane.signal)
    excerpts, weights = excerpts_of(lane, grid.hop, round(_EXCERPT_TIMESCALES * found_at_s / grid.step_s), _EXCERPTS)
    sharp = list(work.map(lambda excerpt: with_edges(excerpt, level, trial, Workspace()), excerpts))
    if not any(excerpt.edges for excerpt in sharp):
        return None

    slowest_s = max(min(_SLOWEST * found_at_s, longest_s, lane.signal.duration_s / 2), smooth.seconds)
    first, last = spectra.edges_hz.searchsorted([0.5 / slowest_s, 0.5 / sharp[0].grid.step_s])
    edges_hz, doubt = spectra.edges_hz[first:last], risk_of(spectra, model.order).doubt

    def choice(parts: Sequence[Lane]) -> Choice:
        observed, freedom, loud_freedom = observed_in(lambda _: Excerpts(parts, weights), edges_hz, work)
        own = Spectra(
            edges_hz, spectra.gaussian[first : last - 1], observed, freedom, loud_freedom, spectra.resolved_hz
        )
        return risk_of(own, model.order, doubt).choice((smooth.seconds, slowest_s), may_be_flat=False)

    with_them, without = choice(sharp), choice([replace(excerpt, edges=None) for excerpt in sharp])
    if without.scores.max() - with_them.scores.max() > 10 * math.log10(_ERROR_SHARE):
        return None
    best = with_them.timescale
    return replace(
        model, timescales=(best, *slower), sharp=True, edge_timescale_s=min(found_at_s, best.seconds)
    ), with_them
