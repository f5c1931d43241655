"""A line with no heading above it: a start and an end in seconds, and perhaps a name, as Audacity writes them."""

import re
from typing import NamedTuple

from pad_cli.options import units


class Label(NamedTuple):
    start_s: float
    end_s: float
    name: str = ""


TIME = r"[+-]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[+-]?\d+)?"
# The exponent is never given back, or 5e-1 would be a range from 5e to 1.
_UNSIGNED = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?+"
POINT_TIME = rf"[+-]?{_UNSIGNED}"
# Audacity writes tabs, and decimal commas in some languages. People add spaces, dashes and semicolons. Where commas
# separate, they cannot be decimal too, so a third number after them makes the line ambiguous.
# A dash before a range may be a bullet, so there it is no sign.
_LINES = (
    re.compile(rf"({TIME})(?:\s*;\s*|\s+)({TIME})(?:[\s;]+(.*))?", re.IGNORECASE),
    re.compile(rf"(?!-)({TIME})\s*[–-]\s*({TIME})(?:[\s;]+(.*))?", re.IGNORECASE),
    re.compile(rf"({POINT_TIME})\s*,\s*({POINT_TIME})(?:,?|,\s*([^\d\s].*))", re.IGNORECASE),
    re.compile(r"(-?\d*\.\d+)\s*,\s*(-?\d*\.?\d+)\s*,\s*(.*)"),
    re.compile(r"(-?\d+)\s*,\s*(-?\d*\.\d+)\s*,\s*(.*)"),
)
_RANGE = rf"{_UNSIGNED}\s*[a-zµμ]*\s*[–-]\s*{_UNSIGNED}\s*(?:[mµμu]?s|sec|min|h)?"
_RANGES = re.compile(rf"{_RANGE}(?:\s*[,;\s]\s*{_RANGE})*[,;\s]*", re.IGNORECASE)
_AUDACITY_TIME = re.compile(r"-?\d+[.,]\d{6}")
_LEADING_NUMBER = re.compile(rf"({TIME})(?:$|[\s;,–-])", re.IGNORECASE)
_ONLY_NUMBERS = re.compile(rf"(?:(?>{TIME}|nan|n/?a)(?:[\s;,]+|$))+", re.IGNORECASE)
# After the times, a word like this would change what they mean.
_UNIT = re.compile(r"(?:ms|msec|min|samples)\b", re.IGNORECASE)


def is_named_in_words(line: str) -> bool:
    match = _match(_bare(line))
    return bool(match and match[3] and match[3].strip(",; \t") and not _is_numeric(match[3]))


def read_line(line: str, among_words: bool) -> list[Label]:
    """One stretch, or several that are written as the flag takes them.

    A label named by a number looks just like FSL's onset, duration and weight. So it is read only `among_words`: in a
    file where some other label is named in words.
    """
    line = _bare(line)
    if _RANGES.fullmatch(line):
        return [Label(*units.interval(units.seconds(0, 1e9))(text)) for text in re.findall(_RANGE, line, re.IGNORECASE)]
    match = _match(line)
    if not match:
        raise ValueError("is not a label; write the start and the end in seconds, with a tab between")
    start, end, name = match[1], match[2], match[3] or ""
    if not among_words and _is_numeric(name):
        raise _needs_headings(match)
    if not (_AUDACITY_TIME.fullmatch(start) and _AUDACITY_TIME.fullmatch(end)):
        # A whole number after two times is a name. In any other place, a third number may be a time.
        third = _LEADING_NUMBER.match(name)
        if third and (start.isdigit() or not name.strip(",;").isdigit()):
            raise _needs_headings(match)
        if _UNIT.match(name):
            raise ValueError("may not be in seconds; add a line of headings above, such as start_ms and end_ms")
    return [checked(float(start.replace(",", ".")), float(end.replace(",", ".")), name.strip(",; \t"))]


def _bare(line: str) -> str:
    return line.replace('"', "").strip()


def _match(line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(line) for pattern in _LINES)), None)


def _is_numeric(name: str) -> bool:
    return bool(_ONLY_NUMBERS.fullmatch(name.partition("#")[0]))


def _needs_headings(match: re.Match[str]) -> ValueError:
    """The headings offered are separated as the line's times are, so that they work as they stand."""
    between = match.string[match.end(1) : match.start(2)].strip() or " "
    if between in "–-":
        return ValueError("has more than two numbers; leave only the start and the end")
    ends, durations = between.join(["start", "end", "label"]), between.join(["onset", "duration", "weight"])
    return ValueError(
        f"has more than two numbers; say what they are in a line of headings above, as '{ends}' or '{durations}'"
    )


def checked(start: float, end: float, name: str = "") -> Label:
    if start >= end:
        raise ValueError(
            f"{'marks a point, not a stretch' if start == end else 'ends before it starts'}; give it a later end"
        )
    return Label(start, end, name)
