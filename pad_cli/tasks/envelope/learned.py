"""Time-scales as a record stores them, and back."""

from collections.abc import Sequence

from pad_cli.errors import InputError
from pad_cli.model.levels import Basis, Timescale
from pad_cli.options.settings import Learned

# A record has a number for each level's length-scale, and these stand for the levels that have none.
_LENGTH_SCALE_OF = {Basis.FLAT: 1e9, Basis.CONVENTION: 0.0}
_BASIS_OF = {length_scale_s: basis for basis, length_scale_s in _LENGTH_SCALE_OF.items()}


def stored_length_scales(timescales: Sequence[Timescale]) -> tuple[float, ...]:
    return tuple(timescale.length_scale_s or _LENGTH_SCALE_OF[timescale.basis] for timescale in timescales)


def recalled_timescales(learned: Learned, count: int) -> tuple[Timescale, ...]:
    timescales_s, length_scales_s = learned.timescales_s or (), learned.length_scales_s or ()
    if {len(timescales_s), len(length_scales_s)} != {count}:
        raise InputError(f"the record has not learned {count} time-scales; give auto to learn them")
    return tuple(
        Timescale(seconds, _BASIS_OF[length_s])
        if length_s in _BASIS_OF
        else Timescale(seconds, Basis.LEARNED, length_s)
        for seconds, length_s in zip(timescales_s, length_scales_s, strict=True)
    )
