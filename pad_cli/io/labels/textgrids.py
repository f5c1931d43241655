"""Praat's TextGrids, after "TextGrid file formats" in its manual.

The long and the short format hold the same values in the same order: numbers, and texts in quotes. Any other word is a
comment, and so is the rest of a line after "!". praatio, which writes our TextGrids, misreads signs and exponents.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pad_cli.io.labels.lines import POINT_TIME, Label, checked
from pad_cli.options.units import shown

_TOKEN = re.compile(r'(?P<value>"(?:[^"]|"")*+"|[\d.+–-][^\s!]*)|!.*|\n|[^\s"=]+')
_CURE = "correct it, or in Praat choose Save as text file"


class _Tier(NamedTuple):
    name: str
    labelled: list[Label]


class _Values:
    """The file's values, taken in turn. `line` is where the last one began."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.line = 1
        self._rest = self._scan("\n".join(lines))

    def _scan(self, text: str) -> Iterator[str]:
        for token in _TOKEN.finditer(text):
            if token["value"]:
                yield token["value"]
            self.line += token[0].count("\n")

    def take(self, pattern: str, what: str) -> str:
        value = next(self._rest, "")
        if not re.fullmatch(pattern, value, re.IGNORECASE | re.DOTALL):
            found = shown(value) if value else "the end of the file"
            raise ValueError(f"line {self.line}: {found} stands where {what} belongs; {_CURE}")
        return value

    def time(self) -> float:
        return float(self.take(POINT_TIME, "a time such as 1.25"))

    def count(self) -> int:
        return int(self.take(r"\d+", "a count"))

    def text(self) -> str:
        return self.take('".*"', "a text in quotes")[1:-1].replace('""', '"').strip()


def read_textgrid(lines: Sequence[str], name: str | None) -> list[Label]:
    """The labelled intervals of the named tier, or of the only interval tier."""
    tiers = list(_interval_tiers(_Values(lines)))
    if not tiers:
        raise ValueError("it has no interval tier, and points mark no stretch")
    chosen = [tier for tier in tiers if name in (None, tier.name)]
    if name is None:  # Beside another tier, pad's pauses are only what that one leaves.
        chosen = [tier for tier in chosen if not re.fullmatch(r"pauses(_ch\d+)?", tier.name)] or chosen
    names = ", ".join(shown(tier.name) for tier in tiers)
    if not chosen:
        raise ValueError(f"it has no interval tier called {shown(name)}; they are {names}")
    if len({tier.name for tier in chosen}) > 1:
        raise ValueError(f"it has the interval tiers {names}; choose one, as FILE:TIER")
    if len(chosen) > 1:
        raise ValueError(f"it has {len(chosen)} interval tiers called {shown(chosen[0].name)}; rename one in Praat")
    for start, end, _ in chosen[0].labelled:
        try:
            checked(start, end)
        except ValueError as error:
            raise ValueError(f"the interval from {start} to {end} {error}") from None
    return chosen[0].labelled


def _interval_tiers(values: _Values) -> Iterator[_Tier]:
    values.take('"ooTextFile.*"', '"ooTextFile"')
    values.take('"TextGrid"', '"TextGrid"')
    _start, _end = values.time(), values.time()
    for _ in range(values.count()):
        kind = values.take('"IntervalTier"|"TextTier"', "the class of a tier")
        name, _start, _end = values.text(), values.time(), values.time()
        if kind == '"TextTier"':
            for _ in range(values.count()):
                _time, _mark = values.time(), values.text()
        else:
            intervals = [(values.time(), values.time(), values.text()) for _ in range(values.count())]
            yield _Tier(name, [Label(start, end, text) for start, end, text in intervals if text])
    values.take("", "the end of the file, by the sizes above,")
