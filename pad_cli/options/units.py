"""Reading the values of options, as they come from a command line, a preset, a record or Python."""

import difflib
import math
import numbers
import os
import re
import reprlib
from collections.abc import Callable, Iterable
from typing import Any

AUTO, NONE = "auto", "none"
Parser = Callable[[Any], Any]

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "min": 60.0, "h": 3600.0}
_HERTZ = {"hz": 1.0, "khz": 1e3}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def shown(value: Any) -> str:
    """A user's value, short enough for a message."""
    return reprlib.repr(value)


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    known = list(known)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"


def format_seconds(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 180 else f"{seconds / 60:.3g} min"


def _quantity(value: Any, units: Iterable[str], example: str) -> tuple[float, str]:
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value):
        return float(value), ""
    match = re.fullmatch(rf"({_NUMBER})\s*(\w*)", value.strip().lower()) if isinstance(value, str) else None
    if match and match[2] in ("", *units) and math.isfinite(float(match[1])):
        return float(match[1]), match[2]
    hint = "; write decimals with a point" if isinstance(value, str) and re.search(r"\d,\d", value) else ""
    raise ValueError(f"{shown(value)} is not {example}{hint}")


def _within(number: float, low: float, high: float, value: Any, unit: str = "") -> float:
    if not low <= number <= high:
        raise ValueError(f"{shown(value)} is outside the range {low:g} to {high:g}{unit}")
    return number


def number(low: float, high: float) -> Parser:
    return lambda value: _within(_quantity(value, (), "a number")[0], low, high, value)


def whole(low: int, high: int) -> Parser:
    def parse(value: Any) -> int:
        found = number(low, high)(value)
        if found != int(found):
            raise ValueError(f"{shown(value)} is not a whole number")
        return int(found)

    return parse


def seconds(low: float, high: float) -> Parser:
    def parse(value: Any) -> float:
        amount, unit = _quantity(value, _SECONDS, "a time such as 1.5, 200ms or 2min")
        return _within(amount * _SECONDS[unit], low, high, value, " s")

    return parse


def hertz(value: Any) -> float:
    amount, unit = _quantity(value, _HERTZ, "a frequency such as 64 or 5kHz")
    return _within(amount * _HERTZ.get(unit, 1.0), 1e-4, 1e7, value, " Hz")


def period(value: Any) -> float:
    """Seconds, from a time or from a frequency."""
    amount, unit = _quantity(value, (*_SECONDS, *_HERTZ), "a time-scale such as 50ms, 0.05s or 20Hz")
    if amount <= 0:
        raise ValueError(f"{shown(value)} is not positive")
    return _within(1 / (amount * _HERTZ[unit]) if unit in _HERTZ else amount * _SECONDS[unit], 1e-7, 1e5, value, " s")


def ratio(value: Any) -> tuple[int, int]:
    items = _items(value, ":")
    if len(items) != 2:
        raise ValueError(f"{shown(value)} is not a ratio such as 2:1")
    return whole(1, 32)(items[0]), whole(1, 32)(items[1])


def choice(*words: str) -> Parser:
    def parse(value: Any) -> str:
        word = value.strip().lower() if isinstance(value, str) else shown(value)
        if word not in words:
            raise ValueError(f"{shown(value)} is not known; {nearest(word, words)}")
        return word

    return parse


def switch(value: Any) -> bool:
    return value if isinstance(value, bool) else _TRUTH[choice(*_TRUTH)(value)]


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{shown(value)} is not text")
    return value


def or_word(word: str, parser: Parser) -> Parser:
    return lambda value: word if isinstance(value, str) and value.strip().lower() == word else parser(value)


def _items(value: Any, separator: str) -> list[Any]:
    if isinstance(value, str):
        return [item for item in re.split(separator, value) if item.strip()]
    return list(value) if isinstance(value, Iterable) and not isinstance(value, dict) else [value]


def several(parser: Parser, most: int, least: int = 1) -> Parser:
    """A list, or text with commas, or one value."""

    def parse(value: Any) -> tuple[Any, ...]:
        items = _items(value, "[,;]")
        if not least <= len(items) <= most:
            raise ValueError(f"{shown(value)} has {len(items)} values; give {least} to {most}")
        return tuple(parser(item) for item in items)

    return parse


def _sharing_a_unit(ends: list[Any]) -> list[Any]:
    """The ends of a range, with the unit of one given to the other if that has none."""
    parts = [re.fullmatch(rf"\s*({_NUMBER})\s*(\w*)\s*", end, re.I) if isinstance(end, str) else None for end in ends]
    if not (parts[0] and parts[1]) or bool(parts[0][2]) == bool(parts[1][2]):
        return ends
    unit = parts[0][2] or parts[1][2]
    return [end if part and part[2] else f"{end.strip()}{unit}" for end, part in zip(ends, parts, strict=True)]


def interval(parser: Parser) -> Parser:
    """A pair, or text such as 50-5000 or 1-4kHz, where one unit serves both ends.

    A unit on the first end alone is refused if the range would also make sense without sharing it, as 1min-90 does.
    """

    def parse(value: Any) -> tuple[float, float]:
        items = _items(value, r"(?<=[^eE])[-–—]|\bto\b")
        if len(items) != 2:
            raise ValueError(f"{shown(value)} is not a range from one value to another, written LOW-HIGH")
        low, high = map(parser, shared := _sharing_a_unit(items))
        if shared != items and (low >= high or (shared[0] == items[0] and low < parser(items[1]) != high)):
            raise ValueError(f"{shown(value)} reads as {shared[0]} to {shared[1]}; give each end its own unit")
        if low >= high:
            raise ValueError(f"{shown(value)} does not run from low to high")
        return low, high

    return parse


def looks_numeric(text: str) -> bool:
    """Whether a text starts as a number does, and does not end as the name of a file does."""
    return text.strip()[:1] in "0123456789." and not re.search(r"\.[a-zA-Z][^.]*$", text)


def printable(text: str) -> str:
    """A user's text with control characters and undecodable bytes spelt out, so that it stays one line of text."""
    return "".join(c if c.isprintable() or c in "\u00a0\u202f\u3000\u200c\u200d" else ascii(c)[1:-1] for c in text)


def file_stem(value: Any) -> str:
    if not text(value) or os.path.basename(value) != value:
        raise ValueError(f"{shown(value)} is not a plain file name; give the folder by itself")
    return value
