"""Telling from timestamps where sound is missing.

A frame's lateness is its timestamp less the length of all that came before it. Coarse or jittery timestamps make that
rise and fall back. Lost sound makes it rise and stay.
"""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from av import AudioFrame

# Frames compared on each side of a step. This is over a second, and so longer than the bursts in which sound arrives.
_WINDOW = 64
# Lateness that builds up with no clear step is made good at about where lips and sound are seen to part.
_DRIFT_S = 0.05
# No jitter goes back this far. A stream that was joined on has started its clock again.
_RESTART_S = 1.0


class Decoded(NamedTuple):
    frame: AudioFrame
    follows_damage: bool

    @property
    def duration_s(self) -> float:
        return self.frame.samples / self.frame.sample_rate


def with_gaps(frames: Iterator[Decoded], tick_s: float | None) -> Iterator[tuple[float, Decoded]]:
    """Each frame, after the seconds that are missing before it.

    `tick_s` is the timestamps' unit, or None if they are mere counts, which tell only how long a damaged packet was.
    """
    waiting = _with_lateness(frames, clocked=tick_s is not None)
    ahead = deque(itertools.islice(waiting, _WINDOW))
    behind: deque[float] = deque(maxlen=_WINDOW)
    filled_s = previous_s = 0.0
    while ahead:
        late_s, decoded = ahead[0]
        gap_s, packet_s = 0.0, max(previous_s, decoded.duration_s)
        if behind and decoded.follows_damage:
            gap_s = max(late_s - filled_s - behind[-1], 0.0)
        elif behind and tick_s is not None:
            lasting_s = min(late_s for late_s, _ in ahead) - filled_s
            if lasting_s - max(behind) > packet_s / 2 + tick_s:  # Nearer to one lost packet than to none.
                gap_s = lasting_s - min(behind)  # Jitter delays, so the least lateness is the truest.
            elif lasting_s > _DRIFT_S + packet_s + tick_s:
                gap_s = lasting_s
                behind.clear()
        yield gap_s, decoded
        filled_s, previous_s = filled_s + gap_s, decoded.duration_s
        behind.append(late_s - filled_s)
        ahead.popleft()
        ahead.extend(itertools.islice(waiting, 1))


def _with_lateness(frames: Iterator[Decoded], clocked: bool) -> Iterator[tuple[float, Decoded]]:
    late_s, due_s = 0.0, None
    for decoded in frames:
        if (time_s := decoded.frame.time) is not None:
            if due_s is not None and time_s > due_s - _RESTART_S and (clocked or decoded.follows_damage):
                late_s += time_s - due_s
            due_s = time_s
        if due_s is not None:
            due_s += decoded.duration_s
        yield late_s, decoded
