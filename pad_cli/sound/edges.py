"""Places where a lane's level may jump."""

import math
from typing import NamedTuple

import numpy as np

from pad_cli.numerics.changepoints import locate, pool_apart
from pad_cli.numerics.running import running_highest, running_lowest, running_mean
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Span, Workspace, sample_blocks
from pad_cli.sound.power import MOSTLY_PRESENT, Nodes, Power

# In nepers, which is 3 dB. The smooth fit follows a smaller step to within a few percent.
LEAST_JUMP = 0.35
# A candidate is where the mean power of this many nodes differs from that of as many before. The two nodes between,
# whose triangles may straddle the edge, are left out. No two edges are nearer than this either.
_SIDE_NODES = 3
_LEAST_SDS = 3.0
_CONTEXT_NODES = 2 * _SIDE_NODES
# It must also stand out from the ripple that is usual nearby, for the pulses of a voice are small edges of their own.
_OVER_USUAL, _USUAL_NODES = 6.0, 64
_MARGIN_NODES = _USUAL_NODES + 3 * _CONTEXT_NODES
# Relative to the recording's power, as the floor under the fit is.
_SILENCE = 1e-16


class Edges(NamedTuple):
    """`samples` has the first sample after each edge, and `nodes` the last node before it.

    `coverage` and `power`, as (edges, 2), are that node's and the next one's, with nothing from across the edge.
    """

    samples: np.ndarray
    nodes: np.ndarray
    coverage: np.ndarray
    power: np.ndarray

    def chosen(self, which: np.ndarray | slice) -> Edges:
        return Edges(*(part[which] for part in self))

    def between(self, start: int, stop: int) -> Edges:
        """Those that touch a span of nodes."""
        return self.chosen(slice(*np.searchsorted(self.nodes, [start - 1, stop])))

    def parting(self, found: Nodes, start: int, scale: float) -> Nodes:
        """These nodes, which begin at `start`, as they are when pooled apart."""
        near = self.between(start, start + len(found.power))
        places = near.nodes[:, None] + [0, 1] - start
        inside = (places >= 0) & (places < len(found.power))
        found.coverage[places[inside]], found.power[places[inside]] = (
            near.coverage[inside],
            near.power[inside] / scale**2,
        )
        return found


def candidate_edges(signal: Signal, power: Power, information: float, blur: float, work: Workspace) -> Edges:
    """All that might be edges, and many that are not. `information` is the most that a second could hold.

    `blur` is as `locate` takes it.
    """
    grid, hop = power.grid, power.grid.hop
    least = max(LEAST_JUMP, _LEAST_SDS * math.sqrt(2 / (information * _SIDE_NODES * grid.step_s)))

    def search(span: Span) -> tuple[Edges, np.ndarray]:
        start, stop = span[0] - _MARGIN_NODES, span[1] + _MARGIN_NODES
        change = _changes(power.read(start, stop))
        jump, ripple = np.abs(change), np.abs(change - running_mean(change, _CONTEXT_NODES))
        usual = np.exp(running_mean(np.log(ripple + 0.01), _USUAL_NODES))
        nodes = start + np.flatnonzero(
            (jump > np.maximum(least, _OVER_USUAL * usual)) & (jump == running_highest(jump, _SIDE_NODES))
        )
        nodes = nodes[(nodes >= max(span[0], _CONTEXT_NODES)) & (nodes < min(span[1], grid.nodes - _CONTEXT_NODES - 2))]
        found, (coverage, mean) = np.zeros_like(nodes), np.empty((2, len(nodes), 2))
        if len(nodes):
            samples = np.nan_to_num(signal.read(start * hop, stop * hop).astype(np.float64), copy=False)
            guesses = (nodes - start) * hop + hop // 2
            locate(samples, guesses, _SIDE_NODES * hop, _CONTEXT_NODES * hop, _SILENCE * power.scale**2, blur, found)
            pool_apart(samples, found, hop, coverage, mean)
        found += start * hop
        return Edges(found, (found - 1) // hop, coverage, mean), jump[nodes - start]

    blocks, jumps = zip(*work.map(search, sample_blocks(grid.nodes, hop, _MARGIN_NODES), "finding edges"), strict=True)
    edges, jump = Edges(*map(np.concatenate, zip(*blocks, strict=True))), np.concatenate(jumps)
    order = np.argsort(edges.samples, kind="stable")
    return edges.chosen(order[_apart(edges.nodes[order], jump[order])])


def _changes(nodes: Nodes) -> np.ndarray:
    """The change of log-amplitude from before each node to after the next; 0 near a gap."""
    means = np.log(np.convolve(nodes.power, np.ones(_SIDE_NODES) / _SIDE_NODES, "valid") + _SILENCE) / 2
    jump = np.zeros(len(nodes.power))
    jump[_SIDE_NODES : -_SIDE_NODES - 1] = means[_SIDE_NODES + 2 :] - means[: -_SIDE_NODES - 2]
    return jump * (running_lowest(nodes.coverage, _CONTEXT_NODES) > MOSTLY_PRESENT)


def _apart(nodes: np.ndarray, jump: np.ndarray) -> np.ndarray:
    """Of neighbours that are too near, the larger jump stays."""
    kept = np.arange(len(nodes))
    while (near := np.flatnonzero(np.diff(nodes[kept]) < _SIDE_NODES)).size:
        kept = np.delete(kept, near + (jump[kept[near + 1]] <= jump[kept[near]]))
    return kept
