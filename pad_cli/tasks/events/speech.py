"""A talk's bands over their background, and its loudness.

Loudness is the sum of the bands' envelopes, each compressed as hearing does. Part of its recent mean is taken off, as
in the auditory nerve, which makes a peak of a vowel that is only a shoulder on its neighbour.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pad_cli.inference.baselines import filtered_envelopes
from pad_cli.inference.lanes import Lane
from pad_cli.inference.windows import Window
from pad_cli.model.envelopes import Envelopes
from pad_cli.numerics.running import closing, running_mean
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Workspace
from pad_cli.sound.power import PARTLY_PRESENT, Nodes

# Power is averaged under a triangle with this share of the time-scale as its half-width. What is left without the noise
# is at least this share of that noise.
_HALF_WIDTH, _LEAST_EXCESS = 0.25, 0.05
# Stevens' exponent. The half-widths of two triangles: about the shortest vowel, and about half a syllable.
COMPRESSION, _SMOOTHING_S, _ADAPTING_S, _ADAPTED_SHARE = 0.6, 0.033, 0.11, 0.4
# A gap shorter than a syllable is bridged.
_BRIDGED_S = 0.1


class Speech(NamedTuple):
    """A channel's bands: their envelopes, and their lanes, with their noise.

    A lane's `independent_rate` allows for steady noise in it that is narrower than the band.
    """

    signal: Signal
    bands: Sequence[Envelopes]
    lanes: Sequence[Lane]

    @staticmethod
    def of(signal: Signal, lanes: Sequence[Lane], timescale_s: float, work: Workspace) -> Speech:
        """An envelope is the local power less the noise. A full fit finds no more syllables, in five times the time."""
        width = round(_HALF_WIDTH * timescale_s / lanes[0].grid.step_s)

        def envelopes(lane: Lane) -> Envelopes:
            def excess(nodes: Nodes, window: Window) -> np.ndarray:
                noise = lane.noise_power(window.start, window.stop)
                return np.maximum(running_mean(nodes.power, width) - noise, _LEAST_EXCESS * noise + 1e-16)

            return filtered_envelopes(lane.power, timescale_s, excess, work)

        return Speech(signal, list(map(envelopes, lanes)), lanes)

    def nodes_in(self, seconds: float) -> int:
        return max(round(seconds / self.bands[0].grid.step_s), 1)

    def noise_power(self, start: int, stop: int) -> np.ndarray:
        return np.array(
            [np.broadcast_to(lane.noise_power(start, stop) * lane.scale**2, stop - start) for lane in self.lanes]
        )

    def present(self, start: int, stop: int) -> np.ndarray:
        reach = self.nodes_in(_BRIDGED_S / 2)
        return closing(self.lanes[0].read(start, stop).coverage, reach) > PARTLY_PRESENT

    def counts_in(self, half_width_s: float) -> np.ndarray:
        """As (bands, 1), the degrees of freedom of the power under such a triangle, which spans 1.5 half-widths."""
        averaged_s = 1.5 * np.hypot(half_width_s, _HALF_WIDTH * self.bands[0].timescales_s[0])
        return np.array([[lane.independent_rate / 2 * averaged_s] for lane in self.lanes])

    def loudness(self, compressed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As it is, and adapted, from envelopes that have been raised to `COMPRESSION`."""
        plain = running_mean(compressed.sum(axis=0), self.nodes_in(_SMOOTHING_S))
        return plain, plain - _ADAPTED_SHARE * running_mean(plain, self.nodes_in(_ADAPTING_S))
