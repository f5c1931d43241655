"""Which of the candidate edges the evidence is overwhelming for."""

from dataclasses import replace

import numpy as np

from pad_cli.inference.lanes import Lane
from pad_cli.inference.methods import Laplace, Solver
from pad_cli.inference.single import fit_level, grid_of
from pad_cli.model.envelopes import Envelopes, steps_at
from pad_cli.model.levels import Level
from pad_cli.model.model import Model
from pad_cli.numerics.workspace import Workspace, node_blocks
from pad_cli.sound.edges import LEAST_JUMP, candidate_edges

# In standard deviations, round by round. A false edge makes its neighbours uncertain, so the first round is lenient.
_LEAST_SCORES = (3.0, 6.0, 6.0)
# A band's filter rings before an edge, with up to this share of the power around it.
_BAND_BLUR = 0.05


def with_edges(lane: Lane, level: Level, model: Model, work: Workspace) -> Lane:
    """Let the envelope jump at every candidate, keep the jumps that are far larger than their errors, and repeat."""
    lane = lane.on(grid_of(level, lane.signal))
    is_band = lane.independent_rate < lane.signal.rate
    edges = candidate_edges(lane.signal, lane.power, level.information, _BAND_BLUR * is_band, work)
    settled = False
    for least in _LEAST_SCORES:
        if len(edges.samples) and not settled:
            trial = replace(lane, edges=edges)
            fit = fit_level(trial, level, model, Solver(Laplace(), work, "finding edges"))
            jump, sd = _jumps(trial, fit.envelopes)
            edges = edges.chosen(jump > np.maximum(LEAST_JUMP, least * sd))
            settled = bool((jump > np.maximum(LEAST_JUMP, _LEAST_SCORES[-1] * sd)).all())
    return replace(lane, edges=edges) if len(edges.samples) else lane


def _jumps(lane: Lane, envelopes: Envelopes) -> tuple[np.ndarray, np.ndarray]:
    """Each one's size and standard deviation. The noise counts in, for what lies far below it is never known."""
    assert lane.edges
    sizes, sds = [], []
    for first, last in node_blocks(lane.grid.nodes):
        start, stop = first - 1, last + 2
        nodes = lane.edges.nodes[slice(*np.searchsorted(lane.edges.nodes, [first, last]))] - start
        power, (sd,) = np.exp(2 * envelopes.logs(start, stop)[0]), envelopes.logs(start, stop, "sd")
        total = power + lane.noise_power(start, stop)
        sd = sd * power / total
        sizes.append(np.abs(steps_at(np.log(total) / 2, nodes)))
        sds.append(np.hypot(sd[nodes], sd[nodes + 1]))
    return np.concatenate(sizes), np.concatenate(sds)
