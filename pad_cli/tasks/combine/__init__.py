"""`pad combine`: envelopes times a carrier. It writes one WAV and no record, so it is no `Task`."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pad_cli.errors import SettingsError
from pad_cli.numerics.workspace import Workspace, available_cores
from pad_cli.options import units
from pad_cli.options.settings import parse_one
from pad_cli.sound.banks import filterbank
from pad_cli.sound.tracks import Track, product
from pad_cli.sound.vocoder import fingerprint, on_carrier, on_noise
from pad_cli.tasks.envelope.result import Result

NOISE = "noise"


class Factors(NamedTuple):
    """What a result or a WAV can lend. A track is opened only if it is used."""

    levels: Callable[[], list[Track]]
    carrier: Callable[[], Track]
    offset: np.ndarray | float = 0.0


def combine(
    envelope: Result, carrier: Result | str | None = None, drop: Sequence[int] = (), seed: int = 0
) -> np.ndarray:
    """One result's envelopes on another's carriers or on "noise", band by band, or with no carrier on its own.

    The residual is left out. `drop` holds cascade levels steady; they are numbered from 2, the fastest.
    """
    donor = (
        _factors_of("the carrier", carrier)
        if isinstance(carrier, Result)
        else parse_one("carrier", units.choice(NOISE), carrier)
    )
    _, blocks = combined([_factors_of("the envelope", envelope)], donor, drop, seed)
    samples = np.concatenate(list(blocks()))
    return samples[:, 0] if envelope.carrier.ndim == 1 + bool(envelope.settings.bands) else samples


def combined(
    envelopes: Sequence[Factors], carrier: Factors | str | None, drop: Sequence[int], seed: int
) -> tuple[Track, Callable[[], Iterator[np.ndarray]]]:
    """The sound, and a function that runs through its blocks. With no `carrier`, the first result is rebuilt."""
    levels, work = (
        _without_levels([level for factors in envelopes for level in factors.levels()], drop),
        Workspace(available_cores()),
    )
    first = levels[0]
    if carrier is None:
        sound = product([*levels, envelopes[0].carrier()], envelopes[0].offset)
    elif isinstance(carrier, Factors):
        sound = on_carrier(levels, carrier.carrier(), work)
    else:
        sound = on_noise(levels, [seed, fingerprint(first.read, first.frames)], work)
    return sound, lambda: work.map(lambda span: sound.read(*span), first.spans())


def _without_levels(levels: Sequence[Track], dropped: Sequence[int]) -> list[Track]:
    """Levels are numbered from 2. A dropped one keeps its RMS, so that the sound keeps about its loudness."""
    for number in set(dropped) - set(range(2, len(levels) + 2)):
        raise SettingsError(f"drop: there is no level {number}; the envelopes are levels 2 to {len(levels) + 1}")
    return [level.steady() if number in dropped else level for number, level in enumerate(levels, 2)]


def _factors_of(name: str, result: Result) -> Factors:
    def track(values: np.ndarray) -> Track:
        lanes, bank = values.reshape(len(values), -1), filterbank(result.settings, result.sample_rate)
        return Track(name, result.sample_rate, len(lanes), len(result.channels), bank, lambda a, b: lanes[a:b])

    return Factors(lambda: list(map(track, result.envelopes)), lambda: track(result.carrier), result.offset)
