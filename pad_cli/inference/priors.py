"""A channel's levels: as given, as a record learned them, or learned now."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pad_cli.errors import InputError
from pad_cli.inference.cascade import exponent_for, running_signal
from pad_cli.inference.learning import USUAL_RATIO, Lesson, Source, learn_level
from pad_cli.inference.power import grid_for, pool_signal
from pad_cli.inference.single import fit_level
from pad_cli.inference.windows import Context
from pad_cli.model.kernels import ORDERS
from pad_cli.model.levels import UNENDING_S, Level, from_priors, from_timescales
from pad_cli.settings import Learned, Settings
from pad_cli.units import format_seconds

# From the best for a clean tone to a long sentence.
DEFAULT_RANGE_S = (0.004, 4.0)
_LEAST_SAMPLES = 8
# No noise has a dispersion below 1.
_TONAL_DISPERSION = 0.25
# A learned level is at least this many times slower than the one before.
_LEAST_RATIO = 4.0
# A joint fit's windows span many of the slowest time-scale at the fastest one's nodes.
_MOST_JOINT_RATIO = 1000


@dataclass(frozen=True)
class Priors:
    """Time-scales and length-scales, fastest first. Both are empty for a stated prior."""

    settings: Settings
    timescales_s: tuple[float, ...] = ()
    length_scales_s: tuple[float, ...] = ()
    tonal: bool = False
    lessons: tuple[Lesson, ...] = ()

    def levels(self, independent_rate: float) -> list[Level]:
        """For data with at most this many independent samples a second."""
        if not self.timescales_s:
            return from_priors(self.settings, min(self.settings.effective_rate or math.inf, independent_rate))
        first, *others = from_timescales(self.settings, independent_rate, self.timescales_s, self.length_scales_s)
        return [replace(first, tonal=self.tonal), *others]

    def warnings(self) -> list[str]:
        """About levels for which learning found no evidence."""
        found = []
        for timescale_s, length_scale_s in zip(self.timescales_s, self.length_scales_s, strict=False):
            if length_scale_s == UNENDING_S:
                found.append("learning found no modulation, so the envelope is flat")
            elif length_scale_s == 0:
                chosen = format_seconds(timescale_s)
                found.append(f"no slow time-scale stands out in the evidence, so {chosen} was taken by convention")
        return list(dict.fromkeys(found))


def known_priors(settings: Settings, learned: Learned, rate: float) -> Priors | None:
    """None when they have yet to be learned."""
    if not settings.learns_timescales:
        priors = Priors(settings, settings.given_timescales)
    elif learned.timescales_s:
        if {len(learned.timescales_s), len(learned.length_scales_s or ())} != {settings.envelopes}:
            raise InputError(f"the record has not learned {settings.envelopes} time-scales; give auto to learn them")
        priors = Priors(settings, learned.timescales_s, learned.length_scales_s or (), bool(learned.tonal))
    else:
        return None
    if priors.timescales_s and priors.timescales_s[0] * rate <= 2:
        raise InputError(
            f"the cut-off of {1 / priors.timescales_s[0]:g} Hz is not below half the sample rate of {rate:g} Hz; "
            f"give a timescale of at least {_LEAST_SAMPLES / rate:g} s"
        )
    levels = priors.levels(rate)
    if settings.fit == "joint" and levels[-1].timescale_s > _MOST_JOINT_RATIO * levels[0].timescale_s:
        raise InputError(f"a joint fit takes time-scales at most {_MOST_JOINT_RATIO} times apart; use --fit recursive")
    return priors


def learn_priors(source: Source, context: Context) -> Priors:
    """Each level in turn, from the running envelope of the one before."""
    settings, work, rate = context.settings, context.work, source.signal.rate
    shortest_s, longest_s = settings.timescale_range or DEFAULT_RANGE_S
    shortest_s, fastest_s = (max(low_s, _LEAST_SAMPLES / rate) for low_s in (shortest_s, DEFAULT_RANGE_S[0]))
    if not settings.timescale_range:
        longest_s = max(longest_s, 100 * shortest_s)
    lessons: list[Lesson] = []
    for remaining in range(settings.envelopes - 1, -1, -1):
        top_s = max(longest_s / _LEAST_RATIO**remaining, shortest_s)
        faster_s = lessons[-1].timescale_s if lessons else 0.0
        if lessons and lessons[0].length_scale_s == UNENDING_S:  # A flat envelope has nothing slower in it.
            lessons.append(lessons[0]._replace(timescale_s=_LEAST_RATIO * faster_s))
            continue
        if lessons and settings.fit == "joint":
            joint_s = 0.99 * _MOST_JOINT_RATIO * lessons[0].timescale_s / _LEAST_RATIO**remaining
            top_s = max(min(top_s, joint_s), shortest_s)
        lesson = learn_level(source, ORDERS[settings.kernel], (shortest_s, top_s), faster_s, work)
        if lesson.length_scale_s == UNENDING_S and shortest_s > 2 * fastest_s:
            # A sound that is modulated, but only faster than the range asked for, is not flat.
            fast = learn_level(source, ORDERS[settings.kernel], (fastest_s, shortest_s), 0.0, work)
            if fast.length_scale_s < UNENDING_S:
                usual_s = min(max(USUAL_RATIO * fast.timescale_s, shortest_s), top_s)
                lesson = lesson._replace(timescale_s=usual_s, length_scale_s=0.0)
        lessons.append(lesson)
        if remaining and lesson.length_scale_s < UNENDING_S:
            grid = grid_for(source.signal, lesson.timescale_s)
            power = replace(pool_signal(source.signal, grid, work), offset=source.offset, scale=source.scale)
            level = _priors(settings, lessons, rate).levels(rate)[-1]
            fit = fit_level(power, level, replace(context.using("map"), noise=0.0, stage="learning"), source.exponent)
            source = Source(running_signal(fit, power, exponent_for(context)), exponent=exponent_for(context))
            shortest_s = _LEAST_RATIO * lesson.timescale_s
    return _priors(settings, lessons, rate)


def _priors(settings: Settings, lessons: Sequence[Lesson], rate: float) -> Priors:
    timescales_s = tuple(float(lesson.timescale_s) for lesson in lessons)
    length_scales_s = tuple(float(lesson.length_scale_s) for lesson in lessons)
    tonal = bool(2 * rate < _TONAL_DISPERSION * lessons[0].information)
    return Priors(settings, timescales_s, length_scales_s, tonal, tuple(lessons))
