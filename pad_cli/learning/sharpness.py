"""Whether a sound has sharp edges, and its time-scale between them."""

import math
from dataclasses import replace

import numpy as np

from pad_cli.inference.lanes import Lane
from pad_cli.inference.single import grid_of
from pad_cli.learning.edges import with_edges
from pad_cli.learning.exact import candidates, log_evidence
from pad_cli.model.levels import Timescale
from pad_cli.model.model import Model
from pad_cli.numerics.signals import spread
from pad_cli.numerics.workspace import Workspace

# A smooth fit is made too fast by edges, so they are looked for this many times slower, but not beyond a phoneme.
_SLOWER, _USUAL_S = 3.0, 0.05
_EXCERPTS, _EXCERPT_TIMESCALES = 4, 128
# Between edges, time-scales up to this many times slower are tried.
_SLOWEST = 16


def learn_edges(lane: Lane, model: Model, information: float, longest_s: float, work: Workspace) -> Model:
    """The model with sharp edges, if there are any, and the time-scale that is best with them.

    `information` is what the data were found to hold in a second.
    """
    smooth, *slower = model.timescales
    found_at_s = min(_SLOWER * smooth.seconds, max(smooth.seconds, _USUAL_S))
    trial = replace(model, timescales=(Timescale(found_at_s),))
    (level,), signal = trial.levels(lane.independent_rate), lane.signal

    def with_its_edges(span: tuple[int, int]) -> Lane:
        part = signal.excerpt(*span)
        excerpt = Lane.of(part, grid_of(level, part), Workspace(), lane.scale)
        return with_edges(replace(excerpt, independent_rate=lane.independent_rate), level, trial, Workspace())

    spans = spread(signal.frames, math.ceil(_EXCERPT_TIMESCALES * found_at_s * signal.rate), _EXCERPTS)
    excerpts = list(work.map(with_its_edges, spans))
    if not any(excerpt.edges for excerpt in excerpts):
        return model
    slowest_s = min(_SLOWEST * found_at_s, longest_s, signal.duration_s / 2)
    tried = candidates(model.order, smooth.seconds, slowest_s)
    evidence = sum(work.map(lambda excerpt: log_evidence(excerpt, level, trial, information, tried), excerpts))
    best = tried[int(np.argmax(evidence))]
    return replace(model, timescales=(best, *slower), sharp=True, edge_timescale_s=min(found_at_s, best.seconds))
