"""Praat's TextGrids."""

from collections.abc import Sequence

from pad_cli.io.labels.lines import Stretch
from pad_cli.options.units import shown


def read_textgrid(lines: Sequence[str], name: str | None) -> list[Stretch]:
    """The labelled intervals of the named tier, or of the only interval tier."""
    from praatio.utilities import errors, textgrid_io

    try:
        grid = textgrid_io.parseTextgridStr("\n".join(lines).lstrip() + "\n", includeEmptyIntervals=True)
    except errors.PraatioException, ValueError, IndexError:
        raise ValueError("not a whole TextGrid; open it in Praat, and choose Save as text file") from None
    tiers = [tier for tier in grid["tiers"] if tier["class"] == "IntervalTier"]
    if not tiers:
        raise ValueError("it has no interval tier, and points mark no stretch")
    chosen = [tier for tier in tiers if name in (None, tier["name"])]
    if len(chosen) != 1:
        names = ", ".join(shown(tier["name"]) for tier in tiers)
        if name is None:
            raise ValueError(f"it has the interval tiers {names}; choose one, as FILE:TIER")
        raise ValueError(f"it has {len(chosen) or 'no'} interval tiers called {shown(name)}; they are {names}")
    return [(float(start), float(end)) for start, end, label in chosen[0]["entries"] if label]
