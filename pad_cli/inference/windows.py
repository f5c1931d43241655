"""Fitting in overlapping windows. A node's influence dies within some time-scales, so the joins do not show."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pad_cli.inference.report import Report
from pad_cli.model.levels import Level
from pad_cli.numerics.signals import Grid
from pad_cli.numerics.workspace import Spool, Workspace, even_spans

# A Matérn-5/2 fit forgets as exp(−π t / T), so this leaves nothing.
MEMORY_TIMESCALES = 8
# Windows of this size stay in the processor's cache.
CORE_NODES = 1 << 14


class Window(NamedTuple):
    """The nodes that are solved together, and the part of them that is kept."""

    start: int
    stop: int
    core: slice

    @staticmethod
    def whole(start: int, stop: int) -> Window:
        return Window(start, stop, slice(0, stop - start))


# From a window to its core's curves by name, each as (levels, nodes), and how the fit went.
Solve = Callable[[Window], tuple[Mapping[str, np.ndarray], Report]]


def margin_for(level: Level, grid: Grid, timescales: float = MEMORY_TIMESCALES) -> int:
    """A flat level ties the whole signal together."""
    return grid.nodes if level.is_flat else math.ceil(timescales * level.timescale_s / grid.step_s)


def fit_windows(
    grid: Grid, margin: int, solve: Solve, work: Workspace, stage: str = "", serial_nodes: int | None = None
) -> tuple[dict[str, Spool], Report]:
    """The curves of all nodes. With `serial_nodes`, windows have that size and are solved one at a time."""
    size = max(serial_nodes or CORE_NODES, min(4 * margin, 1 << 16), margin // 2)
    windows = []
    for start, stop in even_spans(grid.nodes, size):
        first = max(start - margin, 0)
        windows.append(Window(first, min(stop + margin, grid.nodes), slice(start - first, stop - first)))
    # Only small windows get threads, which keeps memory bounded.
    runner = work.alone() if serial_nodes or margin > CORE_NODES else work
    spools: dict[str, Spool] = defaultdict(lambda: Spool(work))
    total = Report()
    for curves, report in runner.map(solve, windows, stage):
        for name, curve in curves.items():
            spools[name].append(curve.T)
        total += report
    return dict(spools), total
